"""Curricula, seen in the lengths of training's episodes."""

import pytest
from support import TINY, assert_same_run, column, rows_of, slow

STAGES = "[{step:0,options:{max_episode_steps:2}},{score:-50,options:{max_episode_steps:3}},{step:130},{score:1}]"


@pytest.mark.parametrize("name", ["ppo", "copies", slow("lstm_sac")])
def test_stages_follow_scores_and_steps_and_survive_a_resume(rlrun_cli, name):
    line = f"{TINY[name]} env.curriculum={STAGES}"
    rlrun_cli(f"{line} hydra.run.dir=whole")
    rlrun_cli(f"{line} steps=100 hydra.run.dir=parts")
    rlrun_cli("resume parts steps=200")
    assert_same_run("whole", "parts")
    episodes = [(int(row["stage"]), int(row["length"])) for row in rows_of("whole/episodes.csv")]
    assert set(episodes) == {(1, 2), (2, 3), (3, 17)} and episodes.count((1, 2)) in (20, 21)
    assert set(column("whole/metrics.csv", "length_mean")) == {17}


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ("[{options:{}}]", "step or score"),
        ("[{step:5},{step:2}]", "rise"),
        ("[{step:9,options:{x:1}}]", "curriculum.0"),
    ],
)
def test_a_bad_stage_is_refused_before_training(rlrun_cli, stages, words):
    assert words in rlrun_cli(f"agent=sac env=cartpole env.curriculum={stages}", status=2).err


def test_a_teams_stage_follows_its_score_and_survives_a_resume(rlrun_cli):
    env = "env=gym_team env.id=team_envs:Timed env.kwargs.length=7"
    stages = "env.curriculum=[{step:0,options:{length:2}},{score:2,options:{length:3}},{score:4}]"
    line = f"{TINY['pettingzoo'].replace('env=pettingzoo', '')} {env} {stages}"
    rlrun_cli(f"{line} hydra.run.dir=whole")
    rlrun_cli(f"{line} steps=150 hydra.run.dir=parts")
    rlrun_cli("resume parts steps=200")
    for name in ("whole", "parts"):
        assert {(row["stage"], float(row["length"])) for row in rows_of(f"{name}/episodes.csv")} == {("1", 2), ("2", 3)}
    assert set(column("parts/metrics.csv", "length_mean")) == {7}
