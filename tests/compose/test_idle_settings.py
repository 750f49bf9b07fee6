"""A setting takes effect, or the user is told that it does not."""

from pathlib import Path

import pytest
from support import QUICK_ECHO, TINY, configure, write_files

import rlrun
from rlrun.compose.composer import Composer
from rlrun.compose.library import Sources
from rlrun.compose.overrides import read_assignments
from rlrun.registry import family_of
from rlrun.sweep.entry import check_sweep

GRID = f"-m {TINY['gtd']} agent=td,gtd2 alpha=0.01,0.02"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{GRID} +hydra.sweeper.only.agent.alhpa=[td]", "Did you mean agent.alpha"),
        (f"{GRID} +hydra.sweeper.only.alpha=[gdt2]", "no agent gdt2"),
        (f"{GRID} +hydra.sweeper.only.alpha=gtd2", "valid list"),
        (f"{GRID} hydra.sweeper.rerun_best=[alhpa]", "rerun_best names alhpa"),
        (f"{GRID} hydra.sweeper.rerun_best=alpha", "valid list"),
    ],
)
def test_a_sweepers_option_that_would_be_ignored_is_refused(rlrun_cli, line, words):
    assert words in rlrun_cli(line, status=2).err


def test_an_axis_is_limited_from_the_command_line():
    typed = read_assignments(f"{GRID} hydra.sweeper.only.agent.alpha=[gtd2]".split()[1:])
    plan = check_sweep(Composer(Sources()), typed).plan
    assert [(job.labels()["agent"], job.size) for job in plan.jobs()] == [("td", 1), ("gtd2", 2)]


@pytest.mark.parametrize(
    ("name", "setting", "is_idle"),
    [
        ("pursuit", "max_kl=0.1", True),
        ("pursuit", "clip=0.1", False),
        ("pursuit_central", "clip=0.1", True),
        ("pursuit_central", "team_reward=0", True),
        ("sac", "lower_twin=true", True),
        ("sac", "entropy_fraction=0.5", False),
        ("lstm_sac", "entropy_fraction=0.5", True),
    ],
)
def test_a_key_of_another_algorithm_warns(capfd, name, setting, is_idle):
    config = configure(f"{TINY[name]} agent.{setting}")
    family_of(config).check(config)
    warnings = capfd.readouterr().err.splitlines()
    assert [f"agent.{setting.partition('=')[0]} has no effect" in line for line in warnings] == [True] * is_idle


def test_a_start_from_weights_on_another_scale_warns(rlrun_cli):
    line = f"{TINY['sac']} steps=5"
    assert "entropy_per_dimension" in rlrun_cli(f"{line} agent.entropy_per_dimension=-2 hydra.run.dir=run").err
    assert "another scale" not in rlrun_cli(f"{line} init_from=run").err
    assert "another scale" in rlrun_cli(f"{line} init_from=run agent.normalize_observations=false").err
    assert "video_episodes has no effect" in rlrun_cli("eval run video_episodes=2", status=2).err


def test_a_users_trainer_that_builds_its_own_env_warns_of_observe(rlrun_cli, echoes):
    assert "env.observe will take effect only if" in rlrun_cli(f"{QUICK_ECHO} env.observe=[0]").err


def test_shedding_the_training_envs_arguments_gives_the_plain_task():
    plain = "agent=sac env=gym env.id=Pendulum-v1"
    shed = f"{plain} env.kwargs.g=5 env.wrappers=[a.B] eval.env.kwargs=null eval.env.wrappers=null"
    assert configure(shed).task_values() == configure(plain).task_values()


def test_the_list_gives_a_sweeps_best_mean_and_not_its_luckiest_seed(rlrun_cli):
    table = rlrun_cli(f"-m {TINY['gtd']} alpha=0.01,0.02 seed=0,1").out
    (best,) = (line.split()[1] for line in table.splitlines() if " ± " in line and line[0].isdigit())
    assert f"best rmsve auc {best} " in rlrun_cli("runs").out


def test_a_run_that_is_only_opened_is_not_trusted(rlrun_cli):
    write_files({"my_cell.py": "from rlrun.networks.cells import Gru as Cell"})
    rlrun_cli(f"{TINY['lstm_sac']} steps=5 agent.cell=my_cell:Cell hydra.run.dir=run")
    with pytest.raises(rlrun.InputError, match="trust_code"):
        rlrun.Run(Path("run")).policy()
    assert rlrun.Run(Path("run")).policy(trust_code=True).state.shape == (9,)
