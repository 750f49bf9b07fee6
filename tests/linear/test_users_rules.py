"""Users' rules, optimisers and the true online rules, against the same equations on plain NumPy."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import support
import users_rules
from support import ROOT, assert_same_run, configure, rows_of, stored_config, summary_of
from test_prediction_rules import awkward_task, learn

import rlrun
from rlrun.linear.program import trace
from rlrun.linear.rules import RULES
from rlrun.linear.shortcuts import can_rotate, can_skip_idle_steps


class Plain(np.ndarray):
    """NumPy, with the language's methods, and with a += that makes a new value."""

    def __array_wrap__(self, result, *_):
        return np.asarray(result, float if result.dtype != bool else bool).view(Plain)

    def __array_function__(self, function, _, arguments, options):
        return plain(function(*map(np.asarray, arguments), **options))

    at_most, at_least, sqrt, exp, log = (
        lambda self, *other, function=function: function(self, *other)
        for function in (np.minimum, np.maximum, np.sqrt, np.exp, np.log)
    )
    __iadd__, __isub__ = np.ndarray.__add__, np.ndarray.__sub__


def plain(value):
    return np.asarray(value, float).view(Plain)


def transitions(task, question, steps):
    for t in support.transitions(task, question, steps):
        yield SimpleNamespace(**{name: plain(value) for name, value in vars(t).items()})


def on_numpy(rule, task, question, steps):
    """The last weights, and the mean error."""
    size, errors = task.features_sf.shape[1], []
    m = SimpleNamespace(**dict.fromkeys(rule.vectors, plain(np.zeros(size))), **dict.fromkeys(rule.scalars, plain(0)))
    m.w = m.w if task.initial_weights_f is None else plain(task.initial_weights_f)
    for t in transitions(task, question, steps):
        errors.append(
            np.sqrt(task.weighting_ks[question] @ (task.features_sf @ np.asarray(m.w) - task.values_ks[question]) ** 2)
        )
        p = {name: plain(one.default) * (t.active if name == "alpha" else 1) for name, one in rule.parameters.items()}
        rule(m, t, SimpleNamespace(**p))
    return np.asarray(m.w), float(np.mean(errors))


def assert_equals_numpy(name, env, steps=300):
    trainer = learn(
        "rule", env, steps, **configure(f"agent=rule agent.rule=users_rules:{name}").agent.model_dump(exclude={"kind"})
    )
    questions = range(len(trainer.source.task.target_ksa))
    weights, errors = zip(
        *(on_numpy(getattr(users_rules, name), trainer.source.task, k, steps) for k in questions), strict=True
    )
    np.testing.assert_allclose(trainer.weights()[0], weights, atol=1e-8, equal_nan=False)
    assert trainer.conclude(Path())["auc"] == pytest.approx(np.mean(errors), rel=1e-7)


def task_with_unspanned_weights():
    env = awkward_task()
    np.savez(env["path"], **dict(np.load(env["path"])), initial_weights=np.arange(5.0) / 4)
    return env


@pytest.mark.parametrize(
    ("name", "rotates", "skips"),
    [
        ("replacing", False, True),
        ("own_step_sizes", False, False),
        ("never_forgets", True, False),
        ("shrinks", False, False),
        ("reads_its_norm", False, True),
        ("counts", True, False),
        ("like_gtd", True, True),
    ],
)
def test_a_rule_gets_only_the_shortcuts_that_it_allows(name, rotates, skips):
    program = trace(getattr(users_rules, name), name)
    assert (can_rotate(program), can_skip_idle_steps(program)) == (rotates, skips)
    assert_equals_numpy(name, task_with_unspanned_weights())


def test_the_built_in_rules_keep_their_shortcuts():
    programs = {name: trace(rule, name) for name, rule in RULES.items()}
    assert all(map(can_rotate, programs.values()))
    assert all(can_skip_idle_steps(program) for name, program in programs.items() if "true_online" not in name)


def expression(rng, kind, depth):
    """Bounded, and so far from any tie that rounding decides no comparison."""
    if not depth:
        scalars = ["t.rho", "t.gamma", "t.reward", "t.pi_last", "m.s", "p.k", "t.gamma_next", "t.active"]
        return rng.choice(scalars if kind == "s" else ["t.x", "t.x_next", "m.z", "m.w"])
    same, either, vector, other = (
        f"({expression(rng, one, depth - 1)})" for one in (kind, rng.choice(["s", kind]), "v", "v")
    )
    forms = [
        *(f"{same} + {either}", f"{either} - {same}", f"{either} * {same}", f"-{same} * 0.5", f"{same} ** 2"),
        *(f"{either} / (1 + abs({same}))", f"(1 + abs({same})).sqrt()", f"(2 + abs({same})) ** -p.k"),
        *(f"{same}.at_most({either})", f"{same}.at_least(0.1)", f"(1.5 + abs({same})).log()", f"(-abs({same})).exp()"),
        f"rlrun.where(({either} > 0.123) & ~(t.rho == 0) | (t.gamma >= 0.6), {same}, 0.3)",
    ]
    return rng.choice(forms + [f"{vector} @ {other}", f"{vector}.sum()", f"{vector}.max()"] * 2 * (kind == "s"))


@pytest.mark.parametrize("seed", range(5))
def test_generated_rules_agree_with_numpy(seed, monkeypatch):
    rng, names = np.random.default_rng(seed), {"rlrun": rlrun}
    s, z, w = (expression(rng, kind, 3) for kind in "svv")
    squashed = "(lambda v: v / (1 + abs(v)))"
    lines = [
        f"m.s = {squashed}({s})",
        f"m.z = {squashed}({z}) / 2",
        f"m.w += p.alpha * p.k * {squashed}({w} + m.s * m.z)",
    ]
    exec("\n    ".join(["def update(m, t, p):", *lines]), names)
    monkeypatch.setattr(users_rules, "made", rlrun.rule("z", "s", alpha=0.05, k=0.7)(names["update"]), raising=False)
    assert_equals_numpy("made", task_with_unspanned_weights(), 40)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("branches", "if t.rho == 0:): A rule runs once"),
        ("takes_the_least", "a.at_most(b)"),
        ("uses_math", ".sqrt()"),
        ("uses_numpy", "not NumPy arrays"),
        ("picks", "cannot pick out"),
        ("misspells", "Did you mean reward?"),
        ("keeps_more", "Declare it"),
        ("mixes_kinds", "Declare it in vectors="),
        ("draws", "cannot draw random"),
        ("returns", "A rule assigns to m"),
        ("ignores_alpha", "alpha has no effect"),
        ("undecorated", "is not a rule"),
        ("replacing agent.lamda=1", "Did you mean lmbda?"),
        ("replacing alpha=-1", "greater than 0"),
        ("own_step_sizes agent.theta=big", "valid number"),
        ("own_step_sizes agent.optimizer=adam", "lies deeper"),
    ],
)
def test_what_the_language_lacks_is_refused_with_the_cure(rlrun_cli, name, words):
    assert words in rlrun_cli(f"agent=rule agent.rule=users_rules:{name} steps=5", status=2).err


@pytest.mark.parametrize(
    "line",
    [
        "agent=true_online_td agent.optimizer=adam",
        "agent=pgtd2 agent.optimizer=adagrad",
        "agent=lstd agent.optimizer=adam",
        "agent=lstd agent.alpha_decay_steps=5",
        "agent=td agent.epsilon=1",
    ],
)
def test_an_optimizer_that_cannot_apply_is_refused(rlrun_cli, line):
    assert line.split()[1].partition("=")[0] in rlrun_cli(f"{line} steps=5", status=2).err


@pytest.mark.slow
def test_the_manuals_rule_sweeps_fused_resumes_and_notices_an_edit(rlrun_cli, monkeypatch):
    source = (ROOT / "docs/examples/clipped.py").read_text()
    Path("mine.py").write_text(source)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    line = "agent=rule agent.rule=mine:clipped runs=2 steps=400"
    rlrun_cli(f"-m {line} agent=rule,td alpha=0.1 lmbda=0.5 agent.limit=1,2 hydra.sweep.dir=sweep")
    rows = rows_of("sweep/results.csv")
    assert len(rows) == 3 and len({row["folder"] for row in rows}) == 2 and Path("sweep/sensitivity.png").is_file()
    # Collision's ratios are at most 2.
    scores = [[float(row["auc"]) for row in rows if row["agent.limit"][:1] == limit] for limit in ("", "2", "1")]
    assert scores[0] == pytest.approx(scores[1]) and scores[0] != pytest.approx(scores[2])
    rlrun_cli(f"{line} hydra.run.dir=whole")
    rlrun_cli(f"{line} steps=200 hydra.run.dir=run")
    rlrun_cli("resume run steps=400")
    assert_same_run("whole", "run")
    assert stored_config("run")["agent"]["limit"] == 2

    Path("mine.py").write_text(source.replace("t.reward", "2 * t.reward"))
    del sys.modules["mine"]
    assert "mine:clipped has been edited" in rlrun_cli("resume run steps=600", status=2).err
    rlrun_cli("rerun run hydra.run.dir=edited")
    np.testing.assert_allclose(np.load("edited/weights.npy"), 2 * np.load("run/weights.npy"))
    Path("mine.py").unlink()
    del sys.modules["mine"]
    rlrun_cli("report run")
    assert summary_of("run")["steps"] == 400 and "limit" in next(Path("run/report").glob("*best.csv")).read_text()


def test_true_online_td_is_the_online_lambda_return_algorithm():
    trainer = learn("true_online_td", "boyan", 40, alpha=0.2, lmbda=0.8)
    steps = [
        (np.array(t.x), float(t.reward), float(t.gamma_next), np.array(t.x_next))
        for t in transitions(trainer.source.task, 0, 40)
    ]
    ends = [np.zeros(4)]
    for horizon in range(1, 41):
        ahead, returns = None, []
        for (_, reward, gamma, x_next), then in zip(steps[:horizon][::-1], ends[::-1], strict=True):
            ahead = reward + gamma * (then @ x_next if ahead is None else 0.2 * (then @ x_next) + 0.8 * ahead)
            returns.insert(0, ahead)
        w = np.zeros(4)
        for (x, *_), target in zip(steps, returns, strict=False):
            w = w + 0.2 * (target - w @ x) * x
        ends.append(w)
    np.testing.assert_allclose(trainer.weights()[0, 0], ends[-1], atol=1e-10)


@pytest.mark.parametrize("name", ["true_online_etd", "true_online_gtd"])
def test_off_policy_true_online_rules_follow_their_equations(name):
    is_gtd = name.endswith("gtd")
    trainer = learn(name, awkward_task(), 200, alpha=0.02, lmbda=0.6, **{"eta": 3} if is_gtd else {})
    (w, z, u, y, v), old, follow_on = np.zeros((5, 5)), 0, 0
    for t in transitions(trainer.source.task, 0, 200):
        x, alpha, delta = t.x, 0.02 * t.active, t.reward + t.gamma_next * (w @ t.x_next) - w @ t.x
        follow_on, c, k = t.rho_last * t.gamma * follow_on + 1, t.rho * t.gamma * 0.6, t.rho_last * t.gamma * 0.6
        s = alpha * t.rho * (1 if is_gtd else 0.6 + 0.4 * follow_on)
        z, u, y = c * z + s * (1 - c * (z @ x)) * x, c * u + t.rho * x, k * y + 3 * alpha * (1 - k * (y @ x)) * x
        change = delta * z + (w @ x - old) * (z - s * x) - is_gtd * alpha * t.gamma_next * 0.4 * (v @ u) * t.x_next
        w, v, old = w + change, v + t.rho * delta * y - 3 * alpha * (v @ x) * x, w @ t.x_next
    np.testing.assert_allclose(trainer.weights()[0, 0], np.asarray(w), atol=1e-10)


@pytest.mark.parametrize("name", ["sgd", "adagrad", "adam"])
def test_optimizers_and_a_falling_step_size_equal_pytorchs(name):
    import torch

    trainer = learn("gtd", awkward_task(), 200, alpha=0.02, lmbda=0.6, eta=3, optimizer=name, alpha_decay_steps=50)
    both, z = [torch.zeros(5, dtype=torch.float64) for _ in range(2)], 0
    options = {"sgd": {}, "adagrad": {"eps": 1e-8}, "adam": {"betas": (0.99, 0.999)}}[name]
    kind = getattr(torch.optim, {"sgd": "SGD"}.get(name, name.title()))
    optimizer = kind([{"params": [vector], "lr": lr} for vector, lr in zip(both, (0.02, 0.06), strict=True)], **options)
    schedule, (w, v) = (
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: 1 / (1 + n / 50)),
        (x.numpy() for x in both),
    )
    for t in transitions(trainer.source.task, 0, 200):
        z, delta = t.rho * (t.gamma * 0.6 * z + t.x), t.reward + t.gamma_next * (w @ t.x_next) - w @ t.x
        if t.active:
            directions = delta * z - t.gamma_next * 0.4 * (z @ v) * t.x_next, delta * z - (v @ t.x) * t.x
            both[0].grad, both[1].grad = (torch.tensor(-np.asarray(direction)) for direction in directions)
            optimizer.step()
            schedule.step()
    np.testing.assert_allclose(trainer.weights()[0, 0], w, atol=1e-9)


@pytest.mark.parametrize("name", ["lstd", "lsetd"])
def test_least_squares_do_not_depend_on_the_features_units(name):
    env, units = awkward_task(), np.array([1e9, 1, 1e-9, -3, 1e-14])
    tables = dict(np.load(env["path"])) | {"features": np.random.default_rng(0).normal(size=(6, 5))}
    results = []
    for scale in (1, units):
        np.savez(env["path"], **tables | {"features": tables["features"] * scale})
        trainer = learn(name, env, 300, lmbda=0.5)
        results.append([*(trainer.weights() * scale).ravel(), trainer.conclude(Path())["auc"]])
    np.testing.assert_allclose(*results, rtol=1e-6)
