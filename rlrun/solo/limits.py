"""What can be refused before training starts, mostly before PyTorch loads."""

from contextlib import closing, suppress
from itertools import pairwise
from typing import NamedTuple

from gymnasium import spaces

from rlrun.agents.config import AlgorithmConfig
from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.machine import require_memory
from rlrun.core.seeding import stream
from rlrun.envs.actions import ActionCodec
from rlrun.envs.episodes import Episodes, open_episodes
from rlrun.envs.goals import Goals, open_goals
from rlrun.envs.layout import Layout
from rlrun.envs.reading import Order
from rlrun.experience.config import LstmReplay, SoloRollout, TransitionReplay
from rlrun.experience.curriculum import first_stage
from rlrun.experience.replay import reach_of
from rlrun.experience.rows import RowFormat
from rlrun.families.episodic import warn_of_idle_keys

# A generous count of the copies of each number that gradients, gates and optimisers keep.
_COPIES = 16
# What stands for a features module that is not yet built: its outputs, and its multiply-adds for each number read.
_FEATURES, _WORK_PER_NUMBER = 128, 64
_SEQUENCE_BYTES = 32


class _Sizes(NamedTuple):
    """Roughly."""

    steps: int
    """In a batch."""
    units: int
    """Of one network."""
    weights: int
    read: int
    """The numbers of an observation that a features module works on."""


def copies_of(config: RunConfig) -> int:
    """Of the training env. A batched env may turn out to have a number of its own."""
    assert isinstance(config.agent, AlgorithmConfig) and isinstance(config.env, GymEnv)
    return config.env.copies or config.agent.usual_copies


def order_for(config: RunConfig, copies: int, layout: Layout | None = None) -> Order:
    assert isinstance(config.agent, AlgorithmConfig) and isinstance(config.env, GymEnv)
    return Order(config.env, "training", [False] * copies, layout, config.agent.acts_by_entry)


def goals_of(config: RunConfig, layout: Layout) -> Goals | None:
    """If replay is to use hindsight."""
    assert isinstance(config.env, GymEnv)
    if not isinstance(config.buffer, TransitionReplay) or config.buffer.hindsight == 0:
        return None
    goals = open_goals(config.env, layout.observations, config.seed)
    if config.buffer.hindsight and not goals:
        raise InputError(
            "buffer.hindsight needs a goal env: one with the method compute_reward, whose observation is a Dict "
            "with an achieved_goal and a desired_goal of the same shape."
        )
    return goals


def check_copies(config: RunConfig, envs: Episodes) -> None:
    assert isinstance(config.env, GymEnv)
    if config.steps and config.env.copies not in (None, envs.count):
        raise InputError(
            f"The batched env has {envs.count} copies, but env.copies={config.env.copies}. "
            "Leave that out, or have env.id name a callable that takes num_envs."
        )


def _sizes(config: RunConfig, env: Episodes) -> _Sizes:
    agent, buffer = config.agent, config.buffer
    assert isinstance(agent, AlgorithmConfig)
    copies = copies_of(config)
    if isinstance(buffer, SoloRollout):
        steps = buffer.length_for(copies) * copies
    else:
        assert isinstance(buffer, TransitionReplay)
        steps = buffer.batch_size * ((buffer.window or 200) + buffer.history if isinstance(buffer, LstmReplay) else 1)
    features, read = spaces.flatdim(env.observations.space), 0
    if agent.features_for(env.observations) != "flat":
        features, read = _FEATURES, features
    hidden = agent.memory.hidden if agent.memory else 0
    widths = [features + hidden, *agent.layers]
    weights = 4 * hidden * widths[0] + sum(rows * columns for rows, columns in pairwise(widths))
    return _Sizes(steps, sum(widths), weights, read)


def work_per_update(config: RunConfig, env: Episodes) -> int:
    """Multiply-adds in one network's pass over a batch."""
    steps, _, weights, read = _sizes(config, env)
    return steps * (weights + _WORK_PER_NUMBER * read)


def check_networks(config: RunConfig, env: Episodes) -> None:
    steps, units, weights, read = _sizes(config, env)
    require_memory(4 * _COPIES * weights, "The networks", "Lower agent.hidden or agent.layers.")
    require_memory(4 * steps * (_COPIES * units + 4 * read), "One batch", "Lower buffer.batch_size or buffer.window.")


def check_buffer(config: RunConfig, row_format: RowFormat, copies: int) -> None:
    buffer, row = config.buffer, row_format.dtype.itemsize + _SEQUENCE_BYTES
    if isinstance(buffer, SoloRollout):
        require_memory(4 * buffer.length_for(copies) * copies * row, "The rollout", "Lower buffer.length.")
        return
    assert isinstance(buffer, TransitionReplay)
    least = buffer.window + buffer.history + 1 if isinstance(buffer, LstmReplay) and buffer.window else 2
    least = max(least * copies, reach_of(copies) + 2 * copies if copies > 1 else 0)
    if buffer.capacity < least:
        raise InputError(f"The {copies} env.copies share buffer.capacity, so it should be {least} or more.")
    require_memory(buffer.capacity * row, "The replay buffer", "Lower buffer.capacity.")


def check_evaluation_env(config: RunConfig, env: Episodes) -> bool | None:
    """Gives whether that env is masked, or None if it is like training's."""
    if not (config.eval.env or first_stage(getattr(config.env, "curriculum", []))):
        return None
    options = config.eval_env
    assert isinstance(options, GymEnv)
    try:
        other = open_episodes(Order(options, "evaluation", [False], env.layout), config.seed)
    except InputError as error:
        raise InputError(f"With eval.env: {error}") from error
    with closing(other):
        if other.actions.space != env.actions.space:
            raise InputError(f"With eval.env, the env's actions are {other.actions.space}, not {env.actions.space}.")
        if other.may_be_masked:
            # The evaluation will meet any fault too, and keep its traceback.
            with suppress(Exception):
                other.begin([0])
                other.step(other.actions.random(stream(config.seed, "masks"), other.count, other.legal_ea))
        return other.is_masked


def check_stages(config: RunConfig, env: Episodes) -> None:
    """Each stage's env is built now, and not first after hours of training."""
    assert isinstance(config.env, GymEnv)
    for place in range(len(config.env.curriculum)):
        order = Order(config.env.at_stage(place + 1), "training", [False] * (1 + bool(config.env.batched)), env.layout)
        try:
            with closing(open_episodes(order, config.seed)) as other:
                if other.actions.space != env.actions.space:
                    raise InputError(f"The env's actions are {other.actions.space}, not {env.actions.space}.")
        except InputError as error:
            raise InputError(f"With env.curriculum.{place}.options: {error}") from error


def check_idle_keys(agent: AlgorithmConfig, actions: ActionCodec) -> None:
    idle = agent.idle_keys(bool(actions.continuous), bool(actions.counts))
    warn_of_idle_keys(agent, idle, f"with {'discrete' if actions.discrete else 'continuous'} actions")


def check(config: RunConfig) -> None:
    agent = config.agent
    assert isinstance(agent, AlgorithmConfig) and isinstance(config.env, GymEnv)
    has_arguments = agent.features_kwargs or agent.features_lr or (agent.memory and agent.memory.cell_kwargs)
    if agent.user_code or agent.active_terms or has_arguments or agent.features in ("cnn", "grid"):
        # Only building the modules can tell whether they work.
        from rlrun.solo.trainer import SoloTrainer

        with closing(SoloTrainer(config.model_copy(update={"device": "cpu"}))) as trainer:
            check_idle_keys(agent, trainer.envs.actions)
        return
    with closing(open_episodes(order_for(config, 1), config.seed)) as env:
        agent.check_actions(env.actions.discrete)
        check_idle_keys(agent, env.actions)
        check_evaluation_env(config, env)
        check_networks(config, env)
        check_stages(config, env)
        if getattr(config.buffer, "hindsight", None) and (goals := goals_of(config, env.layout)):
            goals.judge.close()
        state_size = 2 * agent.memory.hidden if agent.memory else 0
        check_buffer(config, RowFormat.of(env, state_size, {}), copies_of(config))
