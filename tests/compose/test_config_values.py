"""A value reaches the env unchanged, whichever way the run is started, stored or continued."""

import json
import math
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import QUICK_ECHO, configure, rows_of, stored_config, write_files

from rlrun.compose.composer import Composer
from rlrun.compose.interpolation import ResolverCache, resolved
from rlrun.compose.library import Sources
from rlrun.compose.overrides import can_be_typed, plain_value, read_assignment, read_assignments
from rlrun.config.tree import escaped
from rlrun.core import lossless
from rlrun.core.yaml_files import read_config_yaml, read_stored_yaml, write_yaml
from rlrun.sweep.entry import check_sweep

ATOMS = [
    *(0, -3, 2**70, 1.0, -0.0, 1e-300, math.inf, -math.inf, math.nan, True, False, None),
    *(
        "",
        "None",
        "null",
        "010",
        "1e3",
        "2^-7",
        "-.5",
        "inf",
        ".nan",
        "no",
        "~",
        "2024-01-01",
        "1:30",
        "a,b",
        "é \n\x85",
    ),
    *("${x}", "\\${x}", "${oc.env:HOME}", "C:\\dir\\", "'\"", " padded "),
]
KEYS = [0, 7, -1, 0.5, math.inf, True, "1", "a.b", "$array", "$float", "a b", "lambda", "<<", "plain"]
VALUES = st.recursive(
    st.sampled_from(ATOMS) | st.floats() | st.text() | st.text("${}\\x.e0-^", max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=8,
)


def generated(rng, depth=0):
    if depth == 3 or rng.random() < 0.3 * depth:
        return ATOMS[rng.integers(len(ATOMS))]
    if rng.random() < 0.3:
        return [generated(rng, depth + 1) for _ in range(rng.integers(4))]
    return {KEYS[place]: generated(rng, depth + 1) for place in rng.choice(len(KEYS), rng.integers(5), replace=False)}


def checked_points(line):
    composer = Composer(Sources(str(Path("conf").absolute())))
    typed = read_assignments(f"{QUICK_ECHO} {line}".split()[2:])
    return check_sweep(composer, typed).findings.configs


@given(VALUES)
def test_every_way_of_storing_gives_the_value_back(value):
    write_yaml(Path("value.yaml"), value)
    assert ascii(read_stored_yaml(Path("value.yaml"))) == ascii(read_config_yaml(Path("value.yaml"))) == ascii(value)
    assert ascii(lossless.decode(json.loads(json.dumps(lossless.encode(value), allow_nan=False)))) == ascii(value)
    assert ascii(resolved({"a": escaped(value), "b": "${a}"}, "b", ResolverCache())) == ascii(value)


@given(
    st.text("0123456789_.eE+-^infa", min_size=1, max_size=6) | st.sampled_from(["2^-7", "010", "-.5", "0x10", "1:30"])
)
def test_a_number_reads_the_same_in_a_file_as_on_the_command_line(text):
    Path("file.yaml").write_text(f"alone: {text if text != '-' else 'a'}\nlisted: [{text if text != '-' else 'a'},1]")
    in_file, typed = read_config_yaml(Path("file.yaml")), read_assignment(f"x={text}").value
    assert text == "-" or ascii(in_file["alone"]) == ascii(in_file["listed"][0]) == ascii(typed)
    if not isinstance(typed, str):
        assert ascii(read_assignment(f"x={{k:[{text}, 1]}}").value) == ascii({"k": [typed, 1]})


@pytest.mark.slow
def test_the_env_receives_the_same_on_every_path(rlrun_cli, echoes):
    rng = np.random.default_rng(0)
    from_file = {f"f{number}": generated(rng) for number in range(24)} | {"atoms": ATOMS, "keys": dict.fromkeys(KEYS)}
    typeable = [value for _ in range(40) if can_be_typed(escaped(value := generated(rng, 1)))]
    typed = {f"t{number}": value for number, value in enumerate(typeable)}
    Path("conf/env").mkdir(parents=True)
    write_yaml(Path("conf/env/mine.yaml"), {"defaults": ["gym", "_self_"], "kwargs": escaped(from_file)})
    lines = [str(read_assignment(f"env.kwargs.{key}=0").choosing(escaped(value))) for key, value in typed.items()]
    line = f"{QUICK_ECHO} env=mine {shlex.join(lines)} +hydra.job.env_set.PLANT=north"
    search = "hydra/sweeper=optuna hydra.sweeper.n_trials=1 'agent.score=interval(0,1)'"
    for command in (
        f"{line} hydra.run.dir=run",
        "resume run steps=6",
        "eval run",
        "eval run/checkpoints/best.safetensors",
        "rerun run hydra.run.dir=again",
        "--config-dir again/.hydra --config-name config",
        f"-m {line} hydra.sweep.dir=grid",
        f"-m {line} {search} hydra.sweep.dir=search",
        "resume search hydra.sweeper.n_trials=2",
        "rerun search/jobs/1 -m seed=1",
    ):
        rlrun_cli(command)
        assert echoes() == {ascii((from_file | typed, "north"))}, command
    assert "PLANT" not in os.environ


def test_sac_gives_the_env_its_own_copy_of_the_values(rlrun_cli, echoes):
    line = "agent=sac env=gym env.id=echo_env:Echo-v0 steps=5 eval.episodes=1 'env.kwargs.price={0:1.5,1:[inf]}'"
    for command in (f"{line} hydra.run.dir=run", "resume run steps=6", "eval run"):
        rlrun_cli(command)
        assert echoes() == {"({'price': {0: 1.5, 1: [inf]}}, None)"}


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ("~env.kwargs.gone +env.kwargs.new=1 ++env.kwargs.sizes.0=8", {"sizes": [8, 2], "price": {0: 1}, "new": 1}),
        ("~env.kwargs +env.kwargs={a:1} env.kwargs={b:2}", {"a": 1, "b": 2}),
        ("~env.kwargs.gone=3 ~env.kwargs.sizes.0 env.kwargs.price.0=2^-1", {"sizes": [2], "price": {0: 0.5}}),
    ],
)
def test_edits_mean_in_a_sweep_what_they_mean_alone(rlrun_cli, echoes, edits, expected):
    write_files({"conf/env/mine.yaml": "defaults: [gym, _self_]\nkwargs: {gone: 3, sizes: [1, 2], price: {0: 1}}"})
    rlrun_cli(f"{QUICK_ECHO} env=mine {edits}")
    assert echoes() == {ascii((expected, None))}
    (config,) = checked_points(f"env=mine {edits}")
    assert ascii(config.env.kwargs) == ascii(expected)


def test_an_axis_keeps_its_place_among_the_edits(echoes):
    configs = checked_points("env.kwargs.sizes=[1,2],[3,4] env.kwargs.sizes.0=9")
    assert [config.env.kwargs["sizes"] for config in configs] == [[9, 2], [9, 4]]


@pytest.mark.slow
@pytest.mark.parametrize("sweeper", ["fusing", "optuna"])
def test_a_files_axes_keep_their_types(rlrun_cli, echoes, sweeper):
    params = "{+env.kwargs.limit: null, env.kwargs.odd: [{'1': .inf}, '010', null, 2^-1], ~env.kwargs.gone: null}"
    study = (
        f"# @package _global_\nenv: {{kwargs: {{gone: 1}}}}\nhydra: {{mode: MULTIRUN, sweeper: {{params: {params}}}}}"
    )
    write_files({"conf/experiment/odd.yaml": study})
    grid = " hydra/sweeper/sampler=grid" if sweeper == "optuna" else ""
    rlrun_cli(f"{QUICK_ECHO} experiment=odd hydra/sweeper={sweeper}{grid}")
    assert echoes() == {ascii(({"limit": None, "odd": odd}, None)) for odd in ({"1": math.inf}, "010", None, 0.5)}


def test_null_among_paths_and_empty_text():
    assert [plain_value(item) for item in read_assignment("init_from=choice(null,a b)").value.list] == [None, "a b"]
    assert read_assignment("env.kwargs.name=").value == ""


@pytest.mark.slow
def test_a_sweep_keeps_what_the_world_first_told_it(rlrun_cli, echoes, monkeypatch):
    monkeypatch.setenv("SITE", "first")
    values = "'env.kwargs.site=${oc.env:SITE}' 'env.kwargs.at=${now:%f}' 'env.kwargs.cwd=${hydra:runtime.cwd}'"
    out = rlrun_cli(f"-m {QUICK_ECHO} {values} seed=0,1 hydra.sweep.dir=s").out
    (first,) = echoes()
    assert "'first'" in first and str(Path.cwd()) in first
    shutil.rmtree("s/jobs/1")
    monkeypatch.setenv("SITE", "second")
    rlrun_cli(out.split("Rerun the best: rlrun ")[1].splitlines()[0])
    monkeypatch.chdir("s")
    rlrun_cli("resume .")
    assert echoes() == {first} and len(rows_of("results.csv")) == 2


def test_later_commands_resolve_their_overrides(rlrun_cli, echoes, monkeypatch):
    monkeypatch.setenv("MORE", "7")
    rlrun_cli(f"{QUICK_ECHO} env.kwargs.a=1 env.kwargs.b=nan hydra.run.dir=run")
    rlrun_cli("resume run 'steps=${oc.env:MORE}' 'eval.every=${steps}'")
    assert (stored_config("run")["steps"], stored_config("run")["eval"]["every"]) == (7, 7)
    echoes()
    rlrun_cli("eval run ~env.kwargs.a 'env.kwargs.c=${steps}' 'env.kwargs.d=\\${x}' +hydra.job.env_set.PLANT=south")
    assert echoes() == {ascii(({"b": math.nan, "c": 7, "d": "${x}"}, "south"))}
    assert "env_set.PLANT cannot change" in rlrun_cli("resume run +hydra.job.env_set.PLANT=x", status=2).err


@pytest.mark.slow
def test_shorthands_in_files(rlrun_cli):
    write_files(
        {
            "conf/agent/mine.yaml": "defaults: [gtd, _self_]\nalpha: 2^-7\nlambda: 0.5",
            "conf/experiment/short.yaml": "# @package _global_\nseed: 010\nlambda: .25\nagent: {eta: 2^2}",
        }
    )
    shown = yaml.safe_load(rlrun_cli("--config-dir conf agent=mine --cfg job").out)["agent"]
    assert (shown["alpha"], shown["lmbda"]) == (2**-7, 0.5)
    in_files = yaml.safe_load(rlrun_cli("--config-dir conf agent=mine experiment=short --cfg job --resolve").out)
    typed = configure("agent=gtd alpha=2^-7 seed=010 lambda=.25 eta=2^2").plain()
    assert in_files | {"import_path": 0} == typed | {"import_path": 0} and typed["seed"] == 10
    assert "lmbda: 1.0" in rlrun_cli("--config-dir conf agent=mine experiment=short lambda=1 --cfg job").out


def test_text_that_format_1_left_unquoted_stays_text(rlrun_cli, echoes):
    rlrun_cli(f"{QUICK_ECHO} env.kwargs.a=x hydra.run.dir=run")
    stored = Path("run/.hydra/config.yaml")
    stored.write_text(stored.read_text().replace("a: x", "a: [inf, 2^-7, -.5]"))
    echoes()
    rlrun_cli("rerun run")
    assert echoes() == {ascii(({"a": ["inf", "2^-7", "-.5"]}, None))}
