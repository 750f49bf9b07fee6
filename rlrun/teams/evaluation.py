"""A team's match, under the env's standard rewards and without its curriculum."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.seeding import stream
from rlrun.core.trainer import Recording
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.envs.building import closed_if_refused
from rlrun.envs.info import InfoWatch
from rlrun.experience.matches import Evaluation, Match, Row
from rlrun.teams.acting import Acting
from rlrun.teams.config import TeamAgent
from rlrun.teams.envs.base import TeamEnv
from rlrun.teams.envs.catalogue import make_team_env
from rlrun.teams.returns import Returns
from rlrun.teams.rivals.cast import Cast, new_player
from rlrun.teams.rivals.stored import OtherRuns
from rlrun.teams.roster import Lineup, Roster
from rlrun.teams.squad import Squad

ENVS_AT_ONCE = 32


class Fixture(NamedTuple):
    """Who is to play."""

    roster: Roster
    runs: OtherRuns
    own: Callable[..., Any] | None
    """From the env's team, the run's places and a number of copies, to the like of `Acting`."""
    lineups: list[Lineup] | None = None
    """By default, those of `eval.opponents`."""


class TeamMatch(Match):
    def __init__(self, config: RunConfig, fixture: Fixture, copies: int, filmed: int) -> None:
        self._seed = config.eval_seed
        self._env = env = make_team_env(
            config.eval_env, copies, self._seed, "evaluation", like=fixture.roster.team, render=filmed > 0
        )
        with closed_if_refused(env):
            roster = fixture.roster.for_team(env.team)
            lineups = fixture.lineups or roster.evaluation_lineups(config.eval.opponents)
            self._cast = Cast(lineups, env.alive_en.shape, partial(new_player, fixture.runs, env.team, copies))
            own_places = np.flatnonzero(self._cast.ever_own_n).tolist()
            self._player = fixture.own(env.team, own_places, copies) if fixture.own else None
        self._returns = Returns(env, roster.columns, self._cast)
        self._rng = stream(self._seed, "opponents")
        self.frames_per_second = env.frames_per_second

    def begin(self, episodes: range) -> None:
        copies = np.arange(len(episodes))
        self._rng = stream(self._seed, "opponents", episodes[0])
        self._returns.begin(self._env, copies, np.array(episodes))
        self._cast.begin(copies, np.array(episodes))
        if self._player:
            self._player.begin(copies)

    def playing(self) -> list[int]:
        return np.flatnonzero(self._env.alive_en.any(axis=1)).tolist()

    def step(self, rngs: list[Rng] | None, is_traced: bool) -> dict[int, Row]:
        env = self._env
        action_end = env.blank_actions()
        if self._player:
            # One draw serves all the copies.
            self._player.act(env, self._cast.own_en, action_end, rngs[0] if rngs else None)
        self._cast.act(env, action_end, self._rng)
        if not is_traced:
            self._returns.step(env, action_end)
            return {}
        playing = self.playing()
        columns = {
            "observations": env.observation_eno.copy(),
            "actions": _as_traced(env, action_end),
            "alive": env.alive_en.copy(),
            **({"turn": env.deciding_en} if env.team.takes_turns else {}),
            **({} if self._cast.own_en.all() else {"own": self._cast.own_en.copy()}),
            **(self._player.traced(self._cast.own_en) if self._player else {}),
        }
        self._returns.step(env, action_end)
        columns["rewards"] = env.reward_en.copy()
        return {copy: {name: values[copy] for name, values in columns.items()} for copy in playing}

    def frame(self, copy: int) -> Array:
        return self._env.render(copy)

    def score(self, copy: int) -> tuple[Metrics, set[str]]:
        row = self._returns.row(copy)
        length = row.pop("length")
        tallies = {name: float(value_e[copy]) for name, value_e in self._env.tallies().items()}
        return row | tallies | {"length": length}, self._env.offered

    def state(self) -> State:
        assert self._player
        others = {"cast": self._cast.state(), "opponents_rng": self._rng.bit_generator.state}
        return {"env": self._env.state(), "acting": self._player.state(), "returns": self._returns.state()} | others

    def restore(self, state: State) -> None:
        assert self._player
        self._cast.restore(state.get("cast"))
        self._rng.bit_generator.state = state.get("opponents_rng", self._rng.bit_generator.state)
        self._env.restore(state["env"])
        self._player.restore(state["acting"])
        self._returns.restore(state["returns"])

    def close(self) -> None:
        self._env.close()


def evaluation_of(config: RunConfig, squad: Squad, runs: OtherRuns, watch: InfoWatch) -> Evaluation:
    fixture = Fixture(squad.roster, runs, partial(Acting, squad))
    return Evaluation(config, partial(TeamMatch, config, fixture), ENVS_AT_ONCE, watch)


def evaluate(config: RunConfig, state: State, recording: Recording | None, watch: InfoWatch) -> Metrics:
    """By the policy alone, so the env may have another size than the baseline or the mixer could read."""
    assert isinstance(config.agent, TeamAgent)
    runs = OtherRuns(config.agent.user_code)
    runs.restore(state["other_runs"])
    with closing(evaluation_of(config, Squad.stored(config.agent, config.seed, state), runs, watch)) as evaluation:
        metrics = evaluation.play(recording)
    watch.insist()
    return metrics


def _as_traced(env: TeamEnv, action_end: Array) -> Array:
    """Discrete choices count from 0; a Box's values are as the env got them."""
    if env.team.is_plainly_discrete:
        return action_end[..., 0].copy()
    traced_end = action_end.copy()
    for agent, actions in enumerate(env.team.actions):
        if actions.is_continuous:
            traced_end[:, agent, : actions.width] = [actions.decode(row).ravel() for row in action_end[:, agent]]
    return traced_end
