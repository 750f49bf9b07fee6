"""No illegal action is sent, valued or exported. The env raises on one."""

import numpy as np
import onnxruntime
import pytest
from habits import Masked
from support import slow, summary_of, trainer_for

import rlrun

SMALL = "env=gym env.id=habits:Masked agent.layers=[16] agent.warmup_steps=40 agent.gamma=0.5 eval.episodes=3"
PLAIN = f"agent=sac {SMALL} buffer.batch_size=32"


def masked(where, grid=False):
    return f"env.kwargs={{where:{where},grid:{grid}}}"


@pytest.mark.parametrize(
    ("agent", "where", "grid"),
    [("sac", "observation", True), ("lstm_sac", "info", False), slow("rnn_sac", "method", True)],
)
def test_each_convention_holds_from_warm_up_to_export(rlrun_cli, agent, where, grid):
    line = f"agent={agent} {SMALL} {masked(where, grid)} agent.update_every=2 env.copies=2 eval.deterministic=false"
    line += " agent.lr=5e-3 agent.tau=0.2 agent.actor_every=1"
    rlrun_cli(f"{line} steps=201 eval.every=100 hydra.run.dir=run")
    rlrun_cli("resume run steps=300")
    assert "return 6 ± 0" in rlrun_cli("eval run eval.deterministic=true").out and summary_of("run")["steps"] == 300
    rlrun_cli("export run")
    policy, session, env = rlrun.load("run"), onnxruntime.InferenceSession("run/policy.onnx"), Masked(where, grid)
    rng, (observation, _) = np.random.default_rng(0), env.reset(seed=0)
    for _ in range(6):
        parts = {f"observation.{key}": value for key, value in observation.items()} if where == "observation" else {}
        feed = parts or {"observation": observation, "mask": env.mask, "state": policy.state}
        feed = {name: np.float32([value] * 50) for name, value in feed.items()}
        noise = np.float32(np.append(np.zeros((1, 6)), 100 * rng.normal(size=(49, 6)), axis=0))
        exported = session.run(["action"], feed | {"noise": noise})[0]
        action = policy.act(observation, deterministic=True, mask=None if parts else env.mask)
        assert np.all(exported[0] == action) and len(np.unique(exported, axis=0)) == 2
        assert set(exported[:, 0] if grid else exported // 2) == {env.row}
        observation = env.step(action)[0]
    with pytest.raises(rlrun.InputError, match="no legal action"):
        policy.act(observation, mask=None if parts else env.mask)
    if not parts:
        with pytest.raises(rlrun.InputError, match=r"needs act\(observation, mask="):
            policy.act(observation)


@pytest.mark.parametrize("imitate", [False, True])
def test_illegal_actions_play_no_part_in_the_losses(imitate):
    def losses(boost):
        trainer = trainer_for(f"{PLAIN} {masked('info')} agent.dueling=false agent.imitate={imitate}")
        trainer.advance(39)
        sequences, sac = trainer.learning.buffer.sample(), trainer.algorithm
        sequences.legal_bta[:] = [1, 1, 0, 0, 0, 0]
        sequences.previous_action_bta[:] = [1, 0, 0, 0, 0, 0]
        for head in (sac.actor, sac.critics.head, sac.targets.head):
            head.bias1.data[..., 2:] += boost
        batch = trainer.learner.batch_of(sequences)
        wanted = sac.log_alpha * (sac.propose(batch)[1].mean() - 0.3 * np.log(2))
        return {loss.__name__: loss(batch).item() for one in sac.objectives for loss in one.losses}, wanted

    (plain, wanted), (boosted, _) = losses(0), losses(1e3)
    assert plain == boosted
    assert plain["temperature_loss"] == pytest.approx(wanted.item(), rel=1e-5)


def test_a_policy_that_learned_without_masks_obeys_one(rlrun_cli):
    rlrun_cli("agent=sac env=cartpole steps=1 eval.episodes=1 hydra.run.dir=run")
    policy = rlrun.load("run")
    assert [policy.act(np.zeros(4), mask=mask) for mask in ([1, 0], [False, True])] == [0, 1]
    for mask, problem in (([1], "2 flags, not 1"), ([0, -np.inf], "1 for a legal action")):
        with pytest.raises(rlrun.InputError, match=problem):
            policy.act(np.zeros(4), mask=mask)
