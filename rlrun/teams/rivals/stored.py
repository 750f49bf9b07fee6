"""The other runs that a run plays with. Its checkpoints hold their policies, so those runs may change or go."""

from dataclasses import dataclass
from pathlib import Path

from rlrun.config import variables
from rlrun.config.run import RunConfig
from rlrun.config.schema import parse
from rlrun.core import lossless
from rlrun.core.errors import InputError
from rlrun.core.types import State
from rlrun.teams.config import OnPolicyAgent, TeamAgent
from rlrun.teams.mixing.config import MixingAgent
from rlrun.teams.roster import Roster


@dataclass
class OtherRun:
    values: State
    """Its agent's keys, as a checkpoint can hold them."""
    seed: int
    deterministic: bool
    squad: State

    @property
    def agent(self) -> TeamAgent:
        values = lossless.decode(self.values)
        return parse(MixingAgent if "mixer" in values else OnPolicyAgent, values)

    @property
    def roster(self) -> Roster:
        return Roster.stored(self.agent, self.squad)

    @staticmethod
    def of(config: RunConfig, state: State) -> "OtherRun":
        values = lossless.encode(variables.for_storing(config.plain())["agent"])
        squad = {key: state[key] for key in ("team", "groups", "sides", "models")}
        return OtherRun(values, config.seed, config.eval.deterministic, squad)


def open_run(path: str, which: str = "latest") -> tuple[RunConfig, State]:
    from rlrun.run.saved import stored_state

    if not Path(path).exists():
        raise InputError(
            f"{path} does not exist. A player is random, a run's folder or checkpoint, or module:function."
        )
    config, state = stored_state(Path(path), which)
    if not isinstance(config.agent, TeamAgent):
        raise InputError(f"{path} is a run of {config.agent.kind}, and not of one of the agents for teams.")
    return config, state


class OtherRuns(dict[str, OtherRun]):
    """By path. One is read when it is first asked for. `trusted` is the user's code that the run imports anyway."""

    def __init__(self, trusted: list[str]) -> None:
        super().__init__()
        self._trusted = trusted

    def _admit(self, path: str, run: OtherRun) -> OtherRun:
        for setting in set(run.agent.user_code) - set(self._trusted):
            raise InputError(
                f"{path} needs code that it names, and importing that runs it. If you trust it, train with {setting} "
                "too, or play it from a function of your own that calls rlrun.load(..., trust_code=True)."
            )
        self[path] = run
        return run

    def __missing__(self, path: str) -> OtherRun:
        return self._admit(path, OtherRun.of(*open_run(path)))

    def state(self) -> State:
        return {"paths": list(self), "runs": [vars(run) for run in self.values()]}

    def restore(self, state: State) -> None:
        for path, run in zip(state["paths"], state["runs"], strict=True):
            self._admit(path, OtherRun(**run))
