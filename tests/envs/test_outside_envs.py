"""Envs from outside: building them, what is measured in them, and the probe at a run's start."""

import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from habits import Takes
from PIL import Image
from support import (
    QUICK_ECHO,
    TINY,
    assert_same_run,
    column,
    configure,
    newest,
    rows_of,
    stored_state,
    summary_of,
    trainer_for,
    write_files,
)

import rlrun
from rlrun.wrappers import FlattenAction

SMALL = "agent=sac env=gym agent.layers=[8] agent.warmup_steps=20 agent.update_every=4 buffer.batch_size=8 steps=60"
BRIEF = f"{SMALL} eval.every=30 eval.episodes=2"
APART = "eval.env.isolate=true"
WALK = f"{BRIEF} env.id=habits:Walk"
SCALE = "{{_target_:gymnasium.wrappers.TransformReward,func:{{_target_:operator.{},_partial_:true,_args_:[{}]}}}}"


def test_wrappers_apply_in_order_and_evaluation_may_differ(rlrun_cli):
    wrappers = f"env.wrappers=[{SCALE.format('mul', 0)},{SCALE.format('add', 2)}]"
    limit = "env.kwargs.max_episode_steps=4 eval.env.kwargs.max_episode_steps=3"
    rlrun_cli(f"{BRIEF} env.id=habits:walk env.kwargs.steps=abcdefgh {limit} '{wrappers}' hydra.run.dir=run")
    assert set(column("run/episodes.csv", "return")) == {8} and set(column("run/metrics.csv", "return_mean")) == {6}
    assert "return 6 " in rlrun_cli("eval run").out
    assert "return 10 " in rlrun_cli("eval run env.kwargs.max_episode_steps=5").out
    assert "eval.env.kwargs.steps cannot change" in rlrun_cli("resume run eval.env.kwargs.steps=a", status=2).err


def test_observe_comes_before_wrappers():
    stack = "env.wrappers=[{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:4}]"
    assert trainer_for(f"agent=sac env=pendulum_novel {stack}").state()["observation_space"]["low"].shape == (4, 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("env.id=broken:Thing-v0", "No module named 'absent_package' (HERE/broken.py, line 2)"),
        ("env.id=broken:make", "broken.py, line 2"),
        ("env.id=habits:Walk env.wrappers=[lab.parts.Wrapper]", "absent_package' (HERE/lab/parts.py, line 1)"),
        ("env.id=habits:Maskd", "Did you mean Masked?"),
        ("env.id=habits:walk env.kwargs.steps=3", "has no len() (TESTS/habits.py"),
        ("env.id=toy_envs:Leavers", "use env=pettingzoo"),
        ("env.id=habits:Walk env.wrappers=[{a.B:{}}]", "{_target_: module.Class, KEY: VALUE}"),
        ("env.id=habits:Walk env.metrics=[success]", "Did you mean is_success? Valid: deep.time, is_success, pose."),
        ("env.id=habits:Walk env.metrics=[pose]", "has shape (3,)"),
        ("env.id=habits:Walk eval.metric=is_success", "add env.metrics=[is_success]"),
        ("env.id=habits:Walk eval.env.kwarg.pay=2", "Write eval.env.kwargs."),
        ("env.id=habits:Walk eval.env.id=Pendulum-v1", "With eval.env: The env's spaces do not fit"),
        ("env.id=habits:Walk stop.target=1 eval.mode=off", "needs evaluations"),
        ("env.id=habits:Walk env.action_mask=true", "has no action_masks()"),
        ("env.id=habits:Walk env.copies=9 buffer.capacity=10", "should be 45 or more"),
        ("env.id=habits:Walk env.kwargs.length=0", "env.kwargs.max_episode_steps"),
        ("env.id=habits:SharedClock", "disturb each other"),
        ("env.id=habits:PaidByClass env.kwargs.pay=1 eval.env.kwargs.pay=5", "disturbs the training env"),
        ("env.id=habits:OneLicence", "env.isolate=true"),
        ("env.id=habits:Shows env.kwargs={space:box,value:[0,0,0]}", "has shape (3,)"),
        ("env.id=habits:Shows env.kwargs={space:bytes,value:[0.5,1]}", "uint8 cannot, such as 0.5"),
        ("env.id=habits:Shows env.kwargs={space:index,value:-1}", "observation is -1"),
        ("env.id=habits:Shows env.kwargs={space:picture,value:{_target_:numpy.zeros,shape:[3,8,8]}}", "(3, 8, 8)"),
        ("env.id=habits:Masked env.kwargs={where:observation,dead_end:2}", "allows no legal action"),
    ],
)
def test_a_fault_is_named_before_anything_starts(rlrun_cli, monkeypatch, line, message):
    monkeypatch.setattr("rlrun.envs.probe.MAX_EPISODE_STEPS", 500)
    write_files(
        {"broken.py": "\nimport absent_package", "lab/__init__.py": "", "lab/parts.py": "import absent_package"}
    )
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "lab", raising=False)
    error = rlrun_cli(f"{BRIEF} {shlex.join(line.split())}", status=2).err
    assert message.replace("HERE", str(Path.cwd())).replace("TESTS", str(Path(__file__).parent.parent)) in error
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("env.id=habits:Walk", ""),
        ("env.id=CartPole-v1", ""),
        ("env.id=habits:GlobalDraws", "seed does not repeat"),
        ("env.id=habits:Walk env.wrappers=[gymnasium.wrappers.NormalizeObservation]", ""),
        ("env.id=habits:Hiccup", "does not always repeat"),
        ("env.id=habits:GloballySeeded", "share a global random generator"),
        ("env.id=habits:Shows env.kwargs={space:box,value:[0,7]}", "out of bounds, to 7"),
        ("env.id=habits:passes_on env.kwargs={length:0,max_episode_steps:3}", ""),
        ("env.id=habits:OneLicence eval.mode=off", ""),
        (f"env.id=habits:Walk env.kwargs.pay=2 eval.env.id=habits:SharedClock eval.env.kwargs=null {APART}", ""),
        (f"env.id={newest('Taxi')}", ""),
    ],
)
def test_a_lesser_fault_gets_a_warning(rlrun_cli, line, warning):
    error = rlrun_cli(f"{BRIEF} steps=24 {line}").err
    assert warning in error if warning else not error


@pytest.mark.parametrize(
    "line",
    [
        "env.id=habits:Shows env.kwargs={space:text,value:abc}",
        "env.id=habits:Shows env.kwargs={space:mission,value:{state:1,mission:go}}",
        *(
            f"env.id=habits:Takes env.kwargs.space={space}"
            for space in ("unbounded", "huge", "huge_part", "buttons", "mixed")
        ),
    ],
)
def test_the_wrapper_that_a_refusal_names_is_a_cure(rlrun_cli, line):
    cure = rlrun_cli(f"{BRIEF} {line}", status=2).err.partition(" Add ")[2].split()[0].rstrip(".,")
    assert "Finished at step 60" in rlrun_cli(f"{BRIEF} {line} {cure}").out


def test_a_flattened_action_reaches_each_value():
    actions = [FlattenAction(Takes("mixed")).action(np.array([share, share])) for share in (-1, -0.3, 0.4, 1)]
    assert [action["gear"] for action in actions] == [-1, 0, 1, 1]
    assert [action["pedal"][0] for action in actions] == pytest.approx([0, 0.7, 1.4, 2])


def test_an_env_with_a_batch_axis_and_no_reward(rlrun_cli):
    reward = "{_target_:rlrun.wrappers.DistanceReward,position:arm.tip,goal:goal}"
    line = f"{BRIEF} env.id=habits:Batched env.wrappers=[rlrun.wrappers.BatchOfOne,{reward}] env.metrics=[distance]"
    assert "return -30 ± 0, length 6 ± 0, distance 5 ± 0" in rlrun_cli(line).out


def test_an_endless_episode_found_late_gets_no_advice_to_resume(rlrun_cli, monkeypatch):
    monkeypatch.setattr("rlrun.envs.probe._SECONDS_TO_SEARCH", 0)
    monkeypatch.setattr("rlrun.experience.matches.MAX_EPISODE_STEPS", 50)
    result = rlrun_cli(f"{WALK} env.kwargs.length=0", status=1)
    assert "max_episode_steps" in result.err.partition("error:")[2] and "resume" not in result.out


def test_a_metric_that_the_probe_could_not_wait_for_is_still_missed(rlrun_cli, monkeypatch):
    monkeypatch.setattr("rlrun.envs.probe._SECONDS_TO_SEARCH", 0)
    for line in (f"{WALK} env.metrics=[success] hydra.run.dir=run", "resume run"):
        assert "Did you mean is_success?" in rlrun_cli(line, status=1).err


def test_an_env_that_exits_fails_the_run(rlrun_cli):
    assert "SystemExit" in rlrun_cli(f"{BRIEF} env.id=habits:Quits", status=1).err


@pytest.mark.slow
def test_metrics_pick_the_best_checkpoint_and_rank_a_sweep(rlrun_cli):
    line = f"{WALK} steps=300 eval.episodes=8 eval.deterministic=false env.metrics=[is_success,deep.time]"
    rlrun_cli(f"{line} eval.metric=is_success hydra.run.dir=run")
    successes, episodes = column("run/metrics.csv", "is_success_mean"), rows_of("run/episodes.csv")
    assert stored_state("run", "best")["step"] == 30 * np.argmax(successes) and len(set(successes)) > 1
    assert (summary_of("run")["metric"], summary_of("run")["final"]) == ("is_success", successes[-1])
    assert list(episodes[0]) == ["step", "return", "length", "is_success", "deep.time"]
    assert [int(row["step"]) for row in episodes] == list(range(6, 301, 6))
    assert {(row["is_success"], row["deep.time"]) for row in episodes} == {("0.0", "6.0"), ("1.0", "6.0")}
    rlrun_cli(f"{line} eval.maximize=false hydra.run.dir=least")
    assert stored_state("least", "best")["step"] == 30 * np.argmin(column("least/metrics.csv", "return_mean"))
    out = rlrun_cli(f"-m {line} steps=30 eval.metric=is_success eval.maximize=false hydra.sweep.dir=s").out
    assert "final of is_success, least first" in out and float(rows_of("s/results.csv")[0]["final"]) == successes[1]


def test_episodes_after_the_last_checkpoint_are_not_repeated(rlrun_cli):
    for folder in ("whole", "run"):
        rlrun_cli(f"{TINY['pursuit']} checkpoint.every=60 eval.mode=off hydra.run.dir={folder}")
    for path in sorted(Path("run/checkpoints").iterdir())[1:]:
        path.unlink()
    Path("run/summary.json").unlink()
    with Path("run/episodes.csv").open("a") as file:
        file.write("201,torn")
    rlrun_cli("resume run")
    assert Path("run/episodes.csv").read_text() == Path("whole/episodes.csv").read_text()
    assert 150 < sum(column("run/episodes.csv", "length")) <= 200


def test_a_team_has_metrics_and_an_evaluation_of_its_own(rlrun_cli):
    line = f"{TINY['pettingzoo']} env.metrics=[time] eval.metric=time stop.target=4"
    rlrun_cli(f"{line} hydra.run.dir=run")
    assert (summary_of("run")["final"], summary_of("run")["stopped_by"]) == (4, "target")
    assert "Did you mean time?" in rlrun_cli(f"{TINY['pettingzoo']} env.metrics=[tim]", status=2).err
    rlrun_cli(f"{TINY['pursuit']} env.metrics=[caught] eval.metric=caught eval.env.max_cycles=3 hydra.run.dir=team")
    assert set(column("team/metrics.csv", "length_mean")) == {3} and set(column("team/episodes.csv", "length")) == {12}
    assert "With eval.env" in rlrun_cli(f"{TINY['pursuit']} eval.env.obs_range=5", status=2).err


@pytest.mark.parametrize(
    ("line", "metric", "sign"),
    [
        (f"{WALK} eval.every=10 agent.lr=0.01 agent.tau=0.2 agent.actor_every=1", "return", 1),
        (TINY["gtd"], "rmsve", -1),
    ],
)
def test_a_run_that_reaches_its_target_is_the_shorter_run(rlrun_cli, line, metric, sign):
    rlrun_cli(f"{line} steps=200 eval.deterministic=false hydra.run.dir=whole")
    scores, steps = column("whole/metrics.csv", f"{metric}_mean"), column("whole/metrics.csv", "step")
    best = int(np.argmax(sign * np.array(scores[:-1])))
    assert best > 0
    rlrun_cli(f"{line} steps=200 eval.deterministic=false stop.target={scores[best]} hydra.run.dir=run")
    rlrun_cli(f"{line} steps={steps[best]} eval.deterministic=false hydra.run.dir=short")
    stopped, short = summary_of("run"), summary_of("short")
    assert (stopped["status"], stopped["stopped_by"], short["stopped_by"]) == ("finished", "target", "steps")
    assert [stopped[key] for key in ("steps", "auc", "final")] == [short[key] for key in ("steps", "auc", "final")]
    assert "stop.target= extends" in rlrun_cli("resume run").out
    rlrun_cli("resume run stop.target=null")
    assert_same_run("whole", "run")


@pytest.mark.slow
def test_a_run_out_of_time_ends_with_an_evaluation_and_a_checkpoint(rlrun_cli):
    rlrun_cli(f"-m {WALK} steps=1e9 eval.every=1e8 stop.seconds=0.3 hydra.sweep.dir=s")
    first = summary_of("s/jobs/0")
    assert (first["status"], first["stopped_by"]) == ("finished", "seconds") and first["train_seconds"] >= 0.3
    assert column("s/jobs/0/metrics.csv", "step") == [0, first["steps"]] == [0, stored_state("s/jobs/0")["step"]]
    rlrun_cli("resume s")
    assert summary_of("s/jobs/0") == first
    rlrun_cli(f"resume s stop.seconds={first['train_seconds'] + 0.1}")
    assert summary_of("s/jobs/0")["steps"] > first["steps"]


def test_each_frame_is_kept_though_the_env_redraws_one_array(rlrun_cli):
    rlrun_cli(f"{WALK} steps=1 hydra.run.dir=run")
    rlrun_cli("eval run video=a.gif")
    rlrun_cli("eval run video=b.gif env.isolate=true eval.episodes=1")
    assert Image.open("a.gif").n_frames == 6 and Path("a.gif").read_bytes() == Path("b.gif").read_bytes()


def test_a_trainer_of_ones_own_is_told_of_keys_that_it_must_apply(rlrun_cli, echoes):
    assert "env.wrappers will take effect only if" in rlrun_cli(f"{QUICK_ECHO} env.wrappers=[a.B]").err
    config = configure(f"{WALK} eval.env.wrappers=[gymnasium.wrappers.RecordEpisodeStatistics]")
    assert [type(rlrun.make_env(config, flag)).__name__ for flag in (False, True)] == [
        "Walk",
        "RecordEpisodeStatistics",
    ]
