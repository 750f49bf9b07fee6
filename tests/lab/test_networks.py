"""Bypass, lesions, pushes, Dale's law, noise and the built-in terms."""

import numpy as np
import pytest
import torch
from support import TINY, assert_same_run, configure, slow, trainer_for

import rlrun
from rlrun import InputError
from rlrun.core.trainer import Recording
from rlrun.networks.cells import Ctrnn
from rlrun.networks.encoder import Memory
from rlrun.networks.probe import Probe
from rlrun.run.recordings import trace_of

ARM = "env=arm env.copies=8 agent.hidden=6 agent.layers=[8] eval.episodes=2"


def traced(line):
    recording = Recording(keep_steps=True)
    trainer_for(line).record(recording)
    return trace_of(recording)


@pytest.mark.parametrize("agent", ["rnn_sac", "lstm_sac agent.bypass=false", "ppo agent.cell=gru agent.bypass=false"])
def test_without_a_bypass_a_silent_network_cannot_react(agent):
    line = f"agent={agent} env=gym env.id=Pendulum-v1 env.copies=1 agent.hidden=3 eval.episodes=1 eval.lesion=[0,1,2]"
    trace = traced(line)
    assert not trace["activity"].any() and np.ptp(trace["actions"]) == 0
    assert np.ptp(traced(f"{line} agent.bypass=true")["actions"]) > 0


def test_a_linear_readout_is_linear():
    trace = traced(f"agent=ppo {ARM} agent.readout=linear agent.mean_after_clip=false")
    design = np.column_stack([trace["activity"], np.ones(120)])
    residual = trace["actions"] - design @ np.linalg.lstsq(design, trace["actions"], rcond=None)[0]
    assert np.abs(residual).max() < 1e-3 * np.ptp(trace["actions"], axis=0).min()


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn", "ctrnn", "ctrnn agent.cell_kwargs.activation=sigmoid"])
def test_a_lesion_equals_cutting_the_units_outgoing_weights(cell):
    memory = Memory(configure(f"agent=lstm_sac agent.hidden=4 agent.cell={cell}").agent, 2, 1)
    inputs = torch.randn(6, 1, 3, generator=torch.Generator().manual_seed(0))
    state, outputs = torch.zeros(1, memory.state_size), []
    with torch.no_grad(), Probe(memory, [1, 3]).attached():
        for one in inputs:
            output, state = memory.forward(one, state)
            outputs.append(output[0, :4])
        recurrent = memory.cell.recurrent.weight if "ctrnn" in cell else memory.cell.rnn.weight_hh_l0
        recurrent[:, [1, 3]] = 0
    expected = memory.unroll(inputs.transpose(0, 1))[0, :, :4] * torch.tensor([1, 0, 1, 0])
    torch.testing.assert_close(torch.stack(outputs), expected)


def test_a_push_moves_the_state_once_at_its_step():
    plain, pushed = (traced(f"agent=ppo {ARM} {more}") for more in ("", "eval.push={step:7,direction:[0,0,0,0,0,2]}"))
    gap = pushed["states"] - plain["states"]
    assert not gap[plain["step"] < 7].any()
    np.testing.assert_allclose(gap[plain["step"] == 7, 5], 1, atol=0.1)


def test_a_loaded_policy_takes_a_lesion(rlrun_cli):
    rlrun_cli(f"{TINY['rnn_sac']} steps=40 hydra.run.dir=run")
    rlrun_cli("eval run eval.lesion=[0,5] eval.episodes=1 trace=trace.npz")
    trace, policy = np.load("trace.npz"), rlrun.load("run")
    policy.lesion = np.array([0, 5])
    np.testing.assert_allclose([policy.act(seen) for seen in trace["observations"]], trace["actions"], atol=1e-5)
    np.testing.assert_allclose(policy.activity, trace["activity"][-1], atol=1e-5)
    with pytest.raises(InputError, match="0 to 7"):
        policy.lesion = [8]
    assert "0 to 7" in rlrun_cli("eval run eval.lesion=[8]", status=2).err
    assert "need one agent with a cell" in rlrun_cli("agent=td eval.lesion=[0]", status=2).err


def test_private_noise_has_the_stated_deviation_at_any_timescale():
    cell = Ctrnn(1, 2, timescale=10, noise=0.3)
    for parameter in (*cell.input.parameters(), cell.recurrent.weight):
        parameter.data.zero_()
    state = torch.zeros(4000, 2)
    with torch.no_grad(), torch.random.fork_rng():
        torch.manual_seed(0)
        for _ in range(60):
            state = cell.eval()(torch.zeros(4000, 1), state)[1]
    np.testing.assert_allclose(state.std(dim=0), 0.3, rtol=0.05)


@pytest.mark.parametrize("name", ["ppo", slow("lstm_sac"), slow("rnn_sac")])
def test_dales_law_noise_and_penalties_train_and_resume_exactly(rlrun_cli, name):
    terms = " ".join(f"agent.terms.{one}._target_=rlrun.terms.{one}" for one in ("activity", "weights", "jacobian"))
    cell = "agent.cell=ctrnn agent.hidden=4 agent.cell_kwargs={noise:0.1,excitatory:0.75,activation:softplus}"
    rlrun_cli(f"{TINY[name]} {cell} {terms} steps=120 hydra.run.dir=whole")
    rlrun_cli(f"{TINY[name]} {cell} {terms} steps=50 hydra.run.dir=parts")
    rlrun_cli("resume parts steps=120")
    assert_same_run("whole", "parts")
    policy = rlrun.load("whole")
    assert (policy.network.encoder.memory.cell.connections().sign() == torch.tensor([1, 1, 1, -1])).all()
    first = policy.act(np.ones(3))
    policy.reset()
    assert policy.act(np.ones(3)) != first


def test_the_jacobian_term_has_a_linear_cells_norm():
    term = "agent.terms.j={_target_:rlrun.terms.jacobian,weight:1}"
    cell = "agent.cell=lru agent.timescale=4 agent.encoder_lr=1e-12"
    trainer = trainer_for(f"agent=ppo {ARM} {cell} {term} agent.minibatches=1 env.copies=32")
    trainer.advance(32 * 60)
    moduli = torch.exp(-trainer.algorithm.encoder.memory.cell.log_decay.exp())
    assert trainer.diagnostics()["j"] == pytest.approx(2 * moduli.square().sum().item(), rel=0.05)


def test_chosen_units_learn_to_follow_recorded_ones():
    rates = np.linspace(-0.6, 0.6, 8)[:, None, None] * np.ones((8, 20, 1))
    np.savez("rates.npz", rates=rates)
    term = "agent.terms.f={_target_:rlrun.terms.follow,path:rates.npz,units:[2],clock:since_go,weight:100}"
    trainer = trainer_for(
        f"agent=ppo {ARM} agent.hidden=16 {term} agent.encoder_lr=0.03 agent.epochs=8 eval.episodes=8"
    )
    trainer.advance(8 * 60 * 8)
    recording = Recording(keep_steps=True)
    trainer.record(recording)
    trace = trace_of(recording)
    rows = trace["info.since_go"] == 10
    assert np.corrcoef(trace["activity"][rows, 2], trace["info.condition"][rows])[0, 1] > 0.9
