"""What can be refused before PyTorch loads."""

from itertools import pairwise

from rlrun.config.run import RunConfig
from rlrun.config.sac import GymEnv, LstmReplay, RecurrentSac, Sac, TransitionReplay
from rlrun.core.machine import require_memory
from rlrun.envs.gym import Episodes

# A generous count of the copies of each number that gradients, gates and optimisers keep.
_COPIES = 16


def work_per_update(config: RunConfig, observation_size: int) -> tuple[int, int, int]:
    """Roughly: the steps in a batch, the units of one network, and its weights."""
    agent, buffer = config.agent, config.buffer
    assert isinstance(agent, Sac) and isinstance(buffer, TransitionReplay)
    hidden = agent.hidden if isinstance(agent, RecurrentSac) else 0
    length = (buffer.window or 200) + buffer.burn_in if isinstance(buffer, LstmReplay) else 1
    widths = [observation_size + hidden, *agent.layers]
    weights = 4 * hidden * widths[0] + sum(rows * columns for rows, columns in pairwise(widths))
    return buffer.batch_size * length, sum(widths), weights


def check_sizes(config: RunConfig, env: Episodes) -> None:
    agent, buffer = config.agent, config.buffer
    assert isinstance(buffer, TransitionReplay)
    steps, units, weights = work_per_update(config, env.observations.size)
    require_memory(4 * _COPIES * weights, "The networks", "Lower agent.hidden or agent.layers.")
    require_memory(4 * _COPIES * steps * units, "One batch", "Lower buffer.batch_size or buffer.window.")
    state = agent.hidden * (2 if agent.cell == "lstm" else 1) if isinstance(agent, RecurrentSac) else 0
    row = 4 * (env.observations.size + env.actions.size + state + 2) + 24
    require_memory(buffer.capacity * row, "The replay buffer", "Lower buffer.capacity.")


def check(config: RunConfig) -> None:
    assert isinstance(config.env, GymEnv)
    env = Episodes(config.env, config.seed, "training")
    env.close()
    check_sizes(config, env)
