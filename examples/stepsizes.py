"""Plots the error of Q-learning against its bounds, for six stepsizes."""

import matplotlib.pyplot as plt

import contractive as sa

stepsizes = [dict(beta=5), dict(beta=20), dict(beta=80), dict(power=0.6), dict(constant=0.01), dict(stepsize="planned")]
figure, axes = plt.subplots(2, 3, figsize=(13, 7), sharex=True, sharey=True, layout="constrained")
for stepsize, ax in zip(stepsizes, axes.flat, strict=True):
    result = sa.validate("garnet:5,2,3", discount=0.9, steps=1e4, replicates=64, **stepsize)
    result.plot(ax).set_title(str(stepsize))
figure.savefig("stepsizes.png")
