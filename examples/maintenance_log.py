"""Off-policy evaluation from a data frame: what is today's rule worth, and is there a better one?

The log is made up here: a machine wears through four grades, and an overhaul makes it new.
"""

import numpy as np
import pandas as pd

import contractive as sa

rng, wear, rows = np.random.default_rng(0), 0, []
for _ in range(200_000):
    overhaul = rng.random() < [0.05, 0.1, 0.2, 0.4][wear]
    after = 0 if overhaul else min(wear + (rng.random() < 0.3), 3)
    rows.append((wear, "overhaul" if overhaul else "run", -10 if overhaul else [10, 8, 3, -5][wear], after))
    wear = after
log = pd.DataFrame(rows, columns=["state", "action", "reward", "next_state"])

known = dict(discount=0.95, reward_range=(-10, 10), never_ends=True, states=4, actions=2, start_states={0: 1})
rule = sa.certify(log, fixed_policy={0: "run", 1: "run", 2: "run", 3: "overhaul"}, **known)
print(f"Today's rule is worth {rule.start.estimate:.1f}, from {rule.start.lower:.1f} to {rule.start.upper:.1f}.")
best = sa.certify(log, **known)
print(f"{best.policy} earns at least {best.policy_lower:.1f}, and loses at most {best.policy_loss:.1f}.")
rule.plot()
