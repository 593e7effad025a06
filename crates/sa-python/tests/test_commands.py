"""Each function against its command, and the forms of a result."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import write_keywords
from conftest import MACHINE, command

import contractive as sa
from contractive import _native, keywords

CONSTANTS = dict(lambda_=0.9, sigma=1, noise="additive", norm="max", dim=10, initial_error=1)
CASES = [
    (sa.solve, MACHINE, dict(discount=0.9)),
    (sa.solve, "forest", dict(policy="uniform")),
    (sa.solve, "access-control", dict(average=True)),
    (sa.bound, "forest", dict(at=[10, 1e4], restart=True, beta=30)),
    (sa.bound, None, CONSTANTS),
    (sa.plan, "forest", dict(epsilon=5, seed=3)),
    (sa.plan, "forest", dict(epsilon=5, worst_case=True)),
    (sa.plan, None, CONSTANTS | dict(steps=1e4, mean_square=True)),
    (sa.learn, "forest", dict(epsilon=1, seed=7)),
    (sa.learn, "forest", dict(epsilon="5%", episodes=True, max_samples=2000)),
    (sa.learn, "forest", dict(epsilon=1, residual=True)),
    (sa.learn, "access-control", dict(average=True, epsilon=0.1, max_samples=200)),
    (sa.validate, "forest", dict(trajectory=True, behaviour="epsilon-greedy:0.2", replicates=16, steps=200)),
    (sa.validate, "forest", dict(replicates=16, steps=200, seed=2, threads=1)),
]


def options(given):
    for key, value in given.items():
        yield "--" + key.rstrip("_").replace("_", "-")
        if value is not True:
            yield ",".join(map(str, value)) if isinstance(value, list) else value


@pytest.mark.filterwarnings("ignore::contractive.Note")
@pytest.mark.parametrize(("function", "model", "given"), CASES)
def test_a_function_is_its_command(function, model, given):
    result = function(model, **given)
    assert result.to_dict() == command(function.__name__, *[model] * (model is not None), *options(given))
    for key in result.to_dict():
        getattr(result, key)

    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict() and str(copy) == str(result)
    pd.testing.assert_frame_equal(copy.to_frame(), result.to_frame())
    assert len(result.to_frame()) > 0
    if function is not sa.plan:
        assert result.plot().lines


def test_the_keywords_are_up_to_date():
    written = write_keywords.TARGET.read_text(encoding="utf-8")
    assert written == write_keywords.source(), "run tests/write_keywords.py"


@pytest.mark.parametrize(("name", "longs"), [it for it in _native.options() if it[1]])
def test_every_option_has_its_keyword(name, longs):
    typed = getattr(keywords, name.capitalize()).__annotations__.keys() - keywords.Running.__annotations__.keys()
    spelt = {"lambda_" if option == "lambda" else option.replace("-", "_") for option, _, _ in longs}
    assert spelt <= typed
    live = {"learn": keywords.Live, "evaluate": keywords.Played, "compare": keywords.Played}
    assert typed - spelt <= (live[name].__annotations__.keys() if name in live else set())

    # The compiled module knows it too: a value of the wrong type is refused under its name, and not as unknown.
    needed = {"evaluate": {"epsilon": 1, "fixed_policy": "policy.csv"}, "compare": {"baseline": "logged"}}
    base = {"epsilon": 1} if name in ("plan", "learn") else needed.get(name, {})
    for keyword in spelt:
        with pytest.raises((sa.SettingError, sa.DataError, TypeError)) as refusal:
            getattr(sa, name)("forest", **base | {keyword: 7 if keyword == "ends" else [[["?"]]]})
        # To `evaluate` every policy is a fixed one, and is called by its shorter name.
        named = "`policy`" if (name, keyword) == ("evaluate", "fixed_policy") else keyword
        assert named in str(refusal.value) and "unknown field" not in str(refusal.value)


def test_every_command_has_its_function():
    assert {name for name, _ in _native.options()} - {"completions"} <= set(sa.__all__)
    assert sa.problems().to_dict() == command("problems")


def test_arrays_follow_the_states_and_actions():
    # pymdptoolbox's documentation has these values.
    result = sa.solve("forest", discount=0.9)
    np.testing.assert_allclose(result.values, [26.244, 29.484, 33.484])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).values, result.values)
    np.testing.assert_array_equal(result.actions[result.q_values.argmax(axis=1)], result.policy)
    assert result.action(result.states[2]) == result.policy[2]


def test_infinite_values_are_numbers_and_names_stay_text():
    rows = [("inf", "<b>", "inf", 1, 1), ("$x^$", "<b>", "$x^$", 1, 0)]
    with pytest.warns(sa.Note, match="infinite"):
        result = sa.solve(pd.DataFrame(rows, columns=["state", "action", "next", "p", "reward"]), discount=1)
    assert result.values[result.index("inf")] == result.q_values[result.index("inf"), 0] == np.inf
    assert "<b>" not in result._repr_html_() and "&lt;b&gt;" in result._repr_html_()
    result.plot().figure.savefig("names.png")


def test_a_long_result_is_shown_short():
    result = sa.solve("garnet:500,2,2")
    assert len(repr(result).splitlines()) <= 61 and len(str(result).splitlines()) > 500


def test_shards_merge_to_the_whole():
    model = sa.Model("forest")
    with pytest.warns(sa.Note, match="alone"):
        for shard in (1, 2):
            sa.validate(model, replicates=128, steps=100, shard=(shard, 2), out="study")
    whole = sa.validate(model, replicates=128, steps=100)
    np.testing.assert_array_equal(sa.merge("study").rms_error, whole.rms_error)


def test_bounds_are_saved_as_curves(tmp_path):
    sa.bound("forest", out="curves.csv", effort=0.001)
    assert len(pd.read_csv("curves.csv")) > 4 and (tmp_path / "curves.svg").read_text("utf-8").startswith("<svg")


def test_saving_loses_nothing(tmp_path):
    model = tmp_path / "model.csv"
    model.write_bytes(MACHINE.read_bytes())
    policy = sa.solve(model, discount=0.9, out="best.csv")
    with pytest.raises(sa.OccupiedError, match="input"):
        sa.solve(model, discount=0.9, policy=policy, out=model, force=True)
    assert model.read_bytes() == MACHINE.read_bytes()
    np.testing.assert_allclose(sa.solve(model, discount=0.9, policy="best.csv").values, policy.values)

    sa.learn("forest", epsilon=1, out="learnt.csv")
    with pytest.raises(sa.OccupiedError) as refusal, pytest.warns(sa.Note, match="not reached"):
        sa.learn("forest", epsilon=0.01, max_samples=10, out="learnt.csv")
    assert not refusal.value.result.certified


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: sa.solve("forest", gamma=0.9), TypeError, "Did you mean 'discount'"),
        (lambda: sa.validate("forest", alpha=0.1), TypeError, "Did you mean 'constant'"),
        (lambda: sa.certify("log.csv", Q={}), TypeError, "Did you mean 'q'"),
        (lambda: sa.certify("log.csv", confidence=0.95), TypeError, "delta=0.05"),
        (lambda: sa.certify([(0, 1, 0.5, 1)]), TypeError, "name its columns"),
        (lambda: sa.certify([{"state": 0, "reward": 1}]), TypeError, "name its columns"),
        (lambda: sa.certify(np.zeros((9, 4))), TypeError, "name its columns"),
        (lambda: sa.learn(lambda state, action: state, epsilon=1), TypeError, "Simulator"),
        (lambda: sa.solve("forest", seed=1), TypeError, "seed"),
        (lambda: sa.solve("forest", discount="high"), sa.SettingError, "`discount`"),
        (lambda: sa.solve("forest", discount=float("nan")), sa.SettingError, "`discount`"),
        (lambda: sa.solve("forest", discount=1.5), sa.SettingError, "discount"),
        (lambda: sa.solve("forest", threads=0), sa.SettingError, "`threads`"),
        (lambda: sa.solve(MACHINE), sa.SettingError, "`discount`"),
        (lambda: sa.solve("absent.csv", discount=0.9), FileNotFoundError, "absent.csv"),
        (lambda: sa.solve(3), TypeError, "int"),
        (lambda: sa.bound("forest", lambda_=0.5), sa.SettingError, "`lambda_`"),
        (lambda: sa.bound(lambda_=0.5, sigma=1, noise="additive", norm=2, dim=2), sa.SettingError, "`initial_error`"),
        (lambda: sa.plan("forest"), sa.SettingError, "`epsilon`"),
        (lambda: sa.learn("forest", epsilon=1, seed=-1), sa.SettingError, "`seed`"),
        (lambda: sa.learn("forest", epsilon=1, reward_range=(0, 1)), sa.SettingError, "`reward_range`"),
    ],
)
def test_a_mistake_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_the_extras_are_not_imported():
    code = "import sys, contractive; contractive.solve('forest').q_values; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded and not {"gymnasium", "pandas", "matplotlib", "scipy"} & set(loaded)
