"""Several algorithms on equal numbers of samples."""

import pickle

import numpy as np
import pytest

import contractive as sa

# The model has 15 pairs.
SMALL = dict(model="garnet:5,3,2", steps=20, replicates=8)


def test_a_list_of_algorithms_gives_one_table_and_one_figure():
    names = ["q-learning", "async-q-learning"]
    race = pickle.loads(pickle.dumps(sa.validate(algorithm=names, **SMALL)))
    assert race.to_dict() == sa.validate(algorithm=",".join(names), **SMALL).to_dict()
    rms = race.to_frame().query("series == 'rms'")
    assert rms.groupby("algorithm").step.max().to_dict() == {"q-learning": 20, "async-q-learning": 300}
    lines = race.plot().lines
    assert [line.get_label() for line in lines] == names
    for name, line in zip(names, lines, strict=True):
        own = rms[rms.algorithm == name]
        assert list(line.get_xdata()) == list(own.samples) == [15, 30, 75, 150, 300]
        assert list(line.get_ydata()) == list(own.value)


def test_an_array_goes_to_the_algorithms_that_use_it():
    first_action = np.eye(3)[[0] * 5]
    race = sa.validate(algorithm=["q-learning", "expected-sarsa"], policy=first_action, **SMALL)
    alone = sa.validate(algorithm="expected-sarsa", policy=first_action, **SMALL)
    assert list(race.cases[1].rms_error) == list(alone.rms_error)
    assert "the optimal Q-values" in race.plot().lines[0].get_label()
    with pytest.raises(ValueError, match="policy"):
        sa.validate(algorithm=["q-learning", "soft-q-learning"], policy=first_action, **SMALL)


@pytest.mark.parametrize("names", [[], ["td0", "td0"], ["td0", "td1"], ["td0", 3]])
def test_a_bad_list_is_refused(names):
    with pytest.raises((ValueError, TypeError), match="algorithm"):
        sa.validate(algorithm=names, **SMALL)
