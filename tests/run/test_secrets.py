"""Values of environment variables stay in a run's .hydra/ and a sweep's plan, which only their owner can read."""

import shlex
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from support import DATA, QUICK_ECHO, TINY, rows_of, stored_config, summary_of, write_files

import rlrun

KEY, TOKEN = "kEy-hunter2", "tOken/s3cret"
SECRETS = f"+hydra.job.env_set.KEY={KEY} 'env.kwargs.token=Bearer ${{oc.env:TOKEN}}' 'label=${{env_set.KEY}}'"
CHATTY = """import gymnasium, os
class Chatty(gymnasium.Wrapper):
    def __init__(self, token, fails=False, **others):
        super().__init__(gymnasium.make("CartPole-v1"))
        assert (token, os.environ["KEY"][:3]) == ("Bearer tOken" + "/s3cret", "kEy")
        self.token, self.fails, self.steps = token, fails, 0
        print("connecting with", token, flush=True)
    def step(self, action):
        self.steps += 1
        if self.fails and self.steps > 100:
            raise ConnectionError(f"{self.token!r} and {os.environ['KEY']} were refused")
        return super().step(action)
"""
SAC = f"{TINY['sac']} env=gym env.id=chatty:Chatty {SECRETS}"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)
    write_files({"chatty.py": CHATTY})


def assert_kept_private(folder, secrets=(KEY, TOKEN)):
    holders = set()
    for path in Path(folder).rglob("*"):
        assert not any(secret in path.name for secret in secrets)
        if (
            path.is_file()
            and path.name != Path(__file__).name
            and any(secret.encode() in path.read_bytes() for secret in secrets)
        ):
            assert path.parent.name == ".hydra" or path.name == "sweep.json", path
            assert stat.S_IMODE(path.stat().st_mode) == 0o600, path
            holders.add(path.name)
    assert "config.yaml" in holders


def test_a_run_keeps_its_secrets_through_every_command(rlrun_cli, monkeypatch):
    rlrun_cli(f"{SAC} env.kwargs.again={KEY} 'seed=${{oc.env:UNSET,3}}' hydra.run.dir=out/run")
    monkeypatch.delenv("TOKEN")
    rlrun_cli("resume out/run steps=210")
    rlrun_cli("eval out/run")
    rlrun_cli("rerun out/run steps=5 seed=1 hydra.run.dir=out/again")
    rlrun_cli("report out")
    assert_kept_private("out")
    assert stored_config("out/run")["env"]["kwargs"] == {"token": f"Bearer {TOKEN}", "again": KEY}
    shown = rlrun_cli("runs out").out + rlrun.results("out").to_csv() + rlrun.curves("out").to_csv()
    assert KEY not in shown and TOKEN not in shown and "Bearer ${oc.env:TOKEN}" in shown
    assert sorted(rlrun.results("out")["seed"]) == [1, 3]


def test_a_lone_checkpoint_names_the_variables_that_it_needs(rlrun_cli, monkeypatch):
    rlrun_cli(f"{SAC} +hydra.job.env_set.OMP_NUM_THREADS=1 steps=30 hydra.run.dir=run")
    expected = rlrun_cli("eval run").out.splitlines()[-2:]
    shutil.copy("run/checkpoints/step_000000030.safetensors", "lone.safetensors")
    monkeypatch.delenv("TOKEN")
    assert rlrun.load("lone.safetensors").act([0, 0, 0, 0]) in (0, 1)
    for command in ("eval", "rerun"):
        assert "variables TOKEN, KEY, whose" in rlrun_cli(f"{command} lone.safetensors", status=2).err
    monkeypatch.setenv("TOKEN", TOKEN)
    assert rlrun_cli(f"eval lone.safetensors +hydra.job.env_set.KEY={KEY}").out.splitlines()[-2:] == expected
    monkeypatch.setenv("KEY", KEY)
    rlrun_cli("rerun lone.safetensors hydra.run.dir=again")
    assert rows_of("again/metrics.csv") == rows_of("run/metrics.csv")
    assert_kept_private("again")


def test_a_sweep_keeps_them_from_its_tables_folders_logs_and_errors(rlrun_cli):
    line = f"-m {SAC} env.kwargs.fails=true +hydra.job.env_set.KEY={KEY},{KEY}2 hydra.sweep.dir=out"
    style = (
        "hydra.job.config.override_dirname.exclude_keys=[env.kwargs.token,label,agent,env,env.id,steps,agent.layers]"
    )
    result = rlrun_cli(f"{line} {style} 'hydra.sweep.subdir=${{hydra.job.override_dirname}}'", status=1)
    assert "were refused" in result.err and KEY not in result.err + result.out
    rlrun_cli("report out")
    assert_kept_private("out")
    assert len({row["env_set.KEY"] for row in rows_of("out/results.csv")}) == 2


def test_short_and_decoded_values_and_those_typed_later(rlrun_cli, echoes, monkeypatch):
    monkeypatch.setenv("PIN", "90210471")
    pin = shlex.quote("env.kwargs.pin='${oc.decode:${oc.env:PIN}}'")
    rlrun_cli(f"{QUICK_ECHO} +hydra.job.env_set.KEY=q {pin} hydra.run.dir=run")
    rlrun_cli("resume run steps=6 'label=${oc.env:TOKEN}'")
    assert_kept_private("run", ["90210471", TOKEN, "KEY=q", '"KEY": "q"'])
    assert "agent=builder" in summary_of("run")["command"]
    rlrun_cli("resume run label=plain")
    assert rlrun.results("run")["label"][0] == "plain"


def test_a_run_of_format_2_shows_none_in_tables():
    shutil.copytree(DATA / "format_2/plain_sac", "old")
    config = Path("old/.hydra/config.yaml")
    config.write_text(config.read_text().replace("env_set: {}", f"env_set: {{KEY: {KEY}}}\nlabel: {TOKEN}"))
    Path("old/.hydra/overrides.yaml").write_text("- label=${oc.env:TOKEN}\n")
    row = rlrun.results("old").iloc[0]
    assert (row["label"], row["env_set.KEY"]) == ("${oc.env:TOKEN}", "${oc.env:KEY}")


STUDY = """# @package _global_
hydra:
  mode: MULTIRUN
  job: {env_copy: [TOKEN], env_set: {FIXED: fixed-s3cret}}
  sweeper: {params: {hydra.job.env_set.KEY: "%s"}}
"""


def test_those_of_an_experiment_file_reach_neither_a_launchers_files_nor_the_diff(rlrun_cli, echoes):
    write_files({"conf/experiment/mine.yaml": STUDY % "retired-s3cret"})
    for arguments in ("init", "add conf", "-c user.name=test -c user.email=test@localhost commit -m Begin"):
        subprocess.run(["git", *arguments.split()], check=True, capture_output=True)
    write_files({"conf/experiment/mine.yaml": STUDY % "first-s3cret"})
    result = rlrun_cli(f"{QUICK_ECHO} experiment=mine hydra/launcher=submitit_local hydra.sweep.dir=out")
    assert "s3cret" not in result.out + result.err and len(rows_of("out/results.csv")) == 1
    assert_kept_private("out", ["s3cret"])
