"""From an agent's keys and its env to what the kernel takes."""

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.machine import require_memory
from rlrun.core.types import Array
from rlrun.linear.control.config import ControlAgent, settings_of
from rlrun.linear.control.dynamics import Kind
from rlrun.linear.control.kernel import SCALE, Learners, Method, Shape
from rlrun.linear.control.update import rows_of
from rlrun.linear.control.worlds import World
from rlrun.linear.learner import program_of
from rlrun.linear.problem import CHUNK_BYTES, CHUNK_SETTINGS
from rlrun.linear.shortcuts import can_skip_idle_features, traces_of

_PYTHON_SETTINGS = 4
"""In one job. Python's speed gains nothing from more, and a job has one core for it."""


class Design:
    def __init__(self, config: RunConfig, world: World) -> None:
        agent = config.agent
        assert isinstance(agent, ControlAgent) and config.runs
        self._agent = agent
        self._world = world
        self._runs = config.runs
        self.program = program = program_of(agent.rule, agent.digest)
        if program.outer:
            raise InputError(f"agent.rule={agent.rule} solves for one fixed policy's values, so it cannot control.")
        rows = rows_of(program)
        self._lasting = len(rows) - len(traces_of(program))
        replaced = -1
        if agent.trace != "accumulating":
            if "z" not in traces_of(program) or agent.rule.startswith("true_online_"):
                raise InputError(
                    f"agent.trace={agent.trace} needs a plain trace z, and agent.rule={agent.rule} has none."
                )
            replaced = rows.index("z")
        sizes = world.actions, len(world.coding.first_n), len(world.coding.low_d), self._lasting, len(rows)
        shape = Shape(*sizes, agent.target.value, can_skip_idle_features(program), replaced, agent.trace == "clearing")
        self.method = Method(shape, True, world.time_limit, max(agent.give_up_after, world.time_limit))
        self.compiled_shape = shape if world.kind in (Kind.MOUNTAIN_CAR, Kind.ACROBOT) else None
        """Other envs would not gain enough to pay for a kernel of their own."""
        self.features = world.coding.size * world.actions
        kept = 2 + self.features * agent.keep_weights
        self._bytes = 8 * (self._runs * (self._lasting * self.features + 32) + kept * config.steps)
        # A checkpoint takes a copy, and writing it another.
        require_memory(3 * self._bytes, "The learners", "Lower runs, agent.tiles or agent.tilings.")

    @property
    def settings_per_job(self) -> int:
        most = _PYTHON_SETTINGS if self._world.kind is Kind.PYTHON else CHUNK_SETTINGS
        return max(1, min(most, CHUNK_BYTES // self._bytes))

    def parameters(self, settings: dict[str, list[float]]) -> dict[str, Array]:
        """A column for each that has a value."""
        own = self._agent.model_dump()
        given = {name: settings.get(f"agent.{name}", [own[name]]) for name in settings_of(own)}
        given = {name: values for name, values in given.items() if values != [None]}
        return dict(zip(given, np.broadcast_arrays(*(np.array(one, float) for one in given.values())), strict=True))

    def learners(self, parameters: dict[str, Array], lost_at_g: Array) -> Learners:
        columns = {"gamma": np.full(len(lost_at_g), np.nan)} | parameters
        if "alpha" in columns:
            columns["alpha"] = columns["alpha"] / self._world.coding.active
        parameter_gp = np.column_stack([columns[name] for name in [*self.program.parameters, "epsilon", "gamma"]])
        home_jkf = np.zeros((len(lost_at_g) * self._runs, self._lasting, self.features))
        home_jkf[:, 0] = parameters["initial_value"].repeat(self._runs)[:, None] + self._world.first_weight_f
        scalar_jm = np.zeros((len(home_jkf), len(self.program.scalars) + 1))
        scalar_jm[:, SCALE] = np.abs(home_jkf[:: self._runs, 0]).max(axis=1, initial=1).repeat(self._runs)
        return Learners(home_jkf, scalar_jm, parameter_gp, lost_at_g)
