"""Cells and features modules: the built-in ones against their equations, and users' through every command."""

import math
import shutil
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from support import TINY, assert_same_run, summary_of, trainer_for

import rlrun
from rlrun.envs.pictures import find_pictures
from rlrun.networks import cells
from rlrun.run.saved import open_checkpoint

OWN = (
    f"{TINY['lstm_sac']} agent.cell=user_networks:Leaky agent.cell_kwargs.dropout=0.2 "
    "agent.features=user_networks:Embedding agent.features_kwargs.size=5"
)
BEACON = "agent=sac env=gym env.id=toy_envs:Beacon-v0 eval.episodes=10 agent.warmup_steps=40 agent.gamma=0"


@pytest.mark.parametrize("kind", [cells.Lstm, cells.Gru, cells.Rnn, cells.Ctrnn, cells.Lru])
def test_a_longer_timescale_remembers_for_longer(kind):
    def trace_of_a_pulse(timescale):
        torch.manual_seed(0)
        cell, input_bti = kind(4, 32, timescale), torch.zeros(2, 30, 4)
        input_bti[0, 0] = 1
        pulsed, quiet = cell.unroll(input_bti, torch.zeros(2, cell.state_size))[:, -1]
        return (pulsed - quiet).abs().max().item()

    assert trace_of_a_pulse(64) > 20 * trace_of_a_pulse(1)


def test_a_ctrnn_without_recurrence_relaxes_exponentially():
    cell, input_bti = cells.Ctrnn(2, 3, timescale=18, fastest=2), torch.ones(1, 9, 2)
    cell.recurrent.weight.data.zero_()
    share_th = 1 - torch.exp(-torch.arange(1, 10)[:, None] / torch.tensor([2, 6, 18]))
    torch.testing.assert_close(cell.unroll(input_bti, torch.zeros(1, 3)), (share_th * cell.input(input_bti)).tanh())


def test_an_lru_turns_and_shrinks_its_state_by_its_eigenvalues():
    cell, state = cells.Lru(2, 3, timescale=16), torch.tensor([[1.0, 1, 1, 0, 0, 0]])
    for _ in range(7):
        _, state = cell(torch.zeros(1, 2), state)
    expected = np.exp(7 * (-1 / np.array([1, 4, 16]) + 1j * cell.phase.detach().numpy()))
    np.testing.assert_allclose(state.detach()[0], [*expected.real, *expected.imag], atol=1e-6)


def test_the_timescale_reaches_a_plain_rnn():
    with closing(trainer_for(f"{TINY['rnn_sac']} agent.timescale=50")) as trainer:
        assert trainer.algorithm.encoder.memory.cell.rnn.weight_hh_l0[-1, -1].item() == pytest.approx(0.98, abs=0.01)


def test_users_modules_get_exact_resume_eval_and_trace(rlrun_cli):
    rlrun_cli(f"{OWN} agent.cell_kwargs.leak=0.9 hydra.run.dir=whole")
    rlrun_cli(f"{OWN} agent.cell_kwargs.leak=0.9 steps=100 hydra.run.dir=run")
    rlrun_cli("resume run steps=200")
    assert_same_run("run", "whole")
    score = float(rlrun_cli("eval run trace=trace.npz").out.splitlines()[1].split()[1])
    assert score == pytest.approx(summary_of("run")["final"], rel=1e-5)
    trace, policy = np.load("trace.npz"), rlrun.load("run", trust_code=True)
    for seen, action, state in zip(*(trace[key][:17] for key in ("observations", "actions", "states")), strict=True):
        np.testing.assert_allclose([*policy.act(seen), *policy.state[:16]], [*action, *state], atol=1e-5)


@pytest.mark.parametrize(
    ("cell", "moved"),
    [("Leaky", {"write.weight", "write.bias", "read.weight", "read.bias"}), ("Rotating", None)],
)
def test_exactly_the_parameters_with_gradients_move(cell, moved):
    with closing(trainer_for(f"{TINY['lstm_sac']} agent.cell=user_networks:{cell}")) as trainer:
        weights = dict(trainer.algorithm.encoder.memory.cell.named_parameters())
        before = {name: weight.clone() for name, weight in weights.items()}
        trainer.advance(40)
    assert {name for name in weights if not torch.equal(weights[name], before[name])} == (moved or set(weights))


def test_a_strangers_module_is_imported_only_with_trust(rlrun_cli, monkeypatch):
    Path("theirs.py").write_text("from user_networks import Leaky\nopen('imported', 'w').close()")
    rlrun_cli(f"{TINY['lstm_sac']} steps=30 agent.cell=theirs:Leaky hydra.run.dir=run")
    Path("imported").unlink()
    monkeypatch.delitem(sys.modules, "theirs")
    with pytest.raises(rlrun.InputError, match=r"agent.cell=theirs:Leaky.*trust_code=True"):
        rlrun.load("run")
    assert "trust_code=true" in rlrun_cli("export run", status=2).err
    rlrun_cli("report run")
    assert not Path("imported").exists()
    assert rlrun.load("run", trust_code=True).act(np.zeros(3)).shape == (1,)
    assert Path("imported").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("agent.cell_kwargs.fault=no_size", "should set state_size"),
        ("agent.cell_kwargs.fault=lone", "should give a pair"),
        ("agent.cell_kwargs.fault=output", "(batch, hidden) = (3, 8), not shape (3, 16)"),
        ("agent.cell_kwargs.fault=state", "(batch, state_size) = (3, 16), not shape (3, 8)"),
        ("agent.cell_kwargs.fault=double", "not torch.float64"),
        ("agent.cell_kwargs.fault=mixes", "mixes the rows"),
        ("agent.cell_kwargs.fault=unroll", "other outputs than forward"),
        ("agent.cell_kwargs.fault=raises", "user_networks.py"),
        ("agent.cell_kwargs.fault=none agent.timescale=9", "would have no effect"),
        ("agent.cell=lru agent.cell_kwargs.depth=2", "depth"),
        ("agent.cell=lstn", "lstm"),
        ("agent.cell=math:sin", "not a subclass of torch.nn.Module"),
        ("agent.cell=gru agent.features=user_networks:Embedding agent.features_kwargs.claims=9", "= (3, 9), not"),
        ("agent.cell=gru agent.features=cnn", "needs a picture"),
        ("agent.cell=gru agent.features_lr=0.1", "nothing to learn"),
    ],
)
def test_a_broken_contract_is_refused_with_what_was_expected(rlrun_cli, overrides, message):
    line = f"{TINY['lstm_sac']} agent.cell=user_networks:Broken {overrides}"
    assert message in " ".join(rlrun_cli(line, status=2).err.split())


def test_a_policys_state_can_be_read_and_set(rlrun_cli):
    rlrun_cli(f"{TINY['lstm_sac']} steps=30 hydra.run.dir=run")
    first, second, seen = rlrun.load("run"), rlrun.load("run"), np.array([0.6, 0.8, 1], np.float32)
    assert not first.state.any()
    first.act(seen)
    second.state = first.state
    assert second.act(seen) == first.act(seen) != rlrun.load("run").act(seen)
    with pytest.raises(ValueError, match=r"\(17,\)"):
        first.state = np.zeros(16)


@pytest.mark.parametrize(
    ("space", "plane"),
    [
        (spaces.Box(0, 255, (96, 96, 3), np.uint8), (0, 1)),
        (spaces.Box(0, 255, (4, 84, 84), np.uint8), (1, 2)),
        (spaces.Box(0, 255, (4, 64, 48, 3), np.uint8), (1, 2)),
        (spaces.Box(0, 1, (10, 10, 10), bool), (0, 1)),
        (spaces.Box(0, 1, (20, 7, 7)), (1, 2)),
        (spaces.Box(0, 1, (7, 7)), (0, 1)),
        (spaces.Box(-9, 9, (15, 7)), None),
        (spaces.Box(0, 255, (5, 5, 3), np.uint8), None),
        (spaces.Box(0, 255, (128,), np.uint8), None),
    ],
)
def test_pictures_are_told_from_tables_and_vectors(space, plane):
    assert find_pictures(space).get(0) == plane


@pytest.mark.parametrize(
    "overrides",
    [
        "env.kwargs.side=21 env.kwargs.channels_first=true env.kwargs.dtype=float32",
        "env.kwargs.side=96 env.kwargs.in_dict=true",
        "env.kwargs.in_dict=true agent.features=user_networks:Brightness",
    ],
)
def test_pictures_are_learned_from(rlrun_cli, overrides):
    rlrun_cli(f"{BEACON} {overrides} steps=300 eval.every=300 buffer.batch_size=16 buffer.capacity=999 hydra.run.dir=a")
    # Guessing scores 3.5 of 7.
    assert summary_of("a")["final"] > 6.5
    assert any("layers" in name for name in open_checkpoint(Path("a"))[0].trainer["algorithm"]["weights"]) != (
        "Brightness" in overrides
    )
    side = int(overrides.split()[0].partition("side=")[2] or 8)
    picture = side * side * 3 * (4 if "float32" in overrides else 1)
    assert math.isclose(
        sum(path.stat().st_size for path in Path("a/replay").iterdir()), 343 * picture, abs_tol=343 * 30
    )
    shutil.rmtree("a")
