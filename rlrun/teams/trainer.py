"""The inner loop of a team: everyone acts, and each group learns when it is due to."""

import math
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.config.envs import EpisodicEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, warn
from rlrun.core.machine import keep_freed_memory, thread_count
from rlrun.core.seeding import stream
from rlrun.core.types import Array, Metrics, State
from rlrun.envs.building import closed_if_refused
from rlrun.envs.info import EpisodeScores, InfoWatch
from rlrun.experience.curriculum import Curriculum
from rlrun.families.episodic import EpisodicTrainer
from rlrun.teams.config import TeamAgent, TeamBuffer
from rlrun.teams.envs.base import Team, TeamEnv
from rlrun.teams.envs.catalogue import make_team_env, stages
from rlrun.teams.envs.naming import arranged, order_of, refuse_strangers
from rlrun.teams.evaluation import evaluation_of
from rlrun.teams.framework import use_threads
from rlrun.teams.introduction import introduction
from rlrun.teams.learner import OnPolicyLearner
from rlrun.teams.learning import Learner, Part
from rlrun.teams.limits import check
from rlrun.teams.mixing.learner import ValueLearner
from rlrun.teams.returns import Returns
from rlrun.teams.rivals.cast import Cast, new_player
from rlrun.teams.rivals.past import PAST, PastSelves
from rlrun.teams.rivals.players import Player
from rlrun.teams.rivals.stored import OtherRuns
from rlrun.teams.roster import Roster
from rlrun.teams.schedule import Schedule
from rlrun.teams.squad import Squad

_COPIES_FOR_A_PROCESS, _STEPS_FOR_PROCESSES = 8, 50_000
"""With fewer, messages or starting a process would cost more than it saves."""


class TeamTrainer(EpisodicTrainer):
    """All copies of the env step at once, each time `step` passes a multiple of their number."""

    def __init__(self, config: RunConfig) -> None:
        agent = config.agent
        assert isinstance(agent, TeamAgent) and isinstance(config.buffer, TeamBuffer)
        assert isinstance(config.env, EpisodicEnv)
        roster = check(config)
        use_threads(thread_count(config.threads))
        keep_freed_memory()
        self._config = config
        self._agent = agent
        self._copies = config.buffer.envs
        self._stages = stages(config.env)
        self._curriculum = Curriculum(config.env.curriculum, *config.score("return", True), self._copies)
        self.watch = InfoWatch()
        self.other_runs = OtherRuns(agent.user_code)
        self._metrics = config.env.metrics
        self._awaited = config.env.awaited_keys
        self._scores = EpisodeScores(config.env.metrics, config.env.meanings)
        self._finished: list[Metrics] = []
        self._build(roster, roster.team)
        self._rngs = {name: stream(config.seed, name) for name in ("actions", "updates", "opponents")}
        self._schedule = Schedule(agent, config.steps)
        self._episodes = 0
        self._figures: Metrics = {}

    def _build(self, roster: Roster, like: Team) -> None:
        """The envs, with their agents and Dicts in the order of `like`, and all that depends on that order."""
        self.env = self._open(like)
        with closed_if_refused(self.env):
            roster = roster.for_team(self.env.team)
            self.squad = Squad(self._agent, self._config.seed, roster)
            pasts = roster.each_side_against(dict.fromkeys(roster.learners, PAST))
            self._past_copies = math.ceil(self._agent.past_share * self._copies) if len(pasts) > 1 else 0
            self._pasts = pasts if self._past_copies else []
            self._cast = Cast([roster.fixed_lineup, *self._pasts], self.env.alive_en.shape, self._new_player)
            self.learners = list(map(self._new_learner, self.squad.models))
        self.episode_columns = self._curriculum.columns(["step", "return", *roster.columns, "length", *self._metrics])
        self._returns = Returns(self.env, roster.columns, self._cast)
        self._evaluator = evaluation_of(self._config, self.squad, self.other_runs, self.watch)

    def _new_player(self, name: str, places: list[int]) -> Player:
        if name == PAST:
            return PastSelves(self.squad, self._past_copies)
        return new_player(self.other_runs, self.env.team, self._copies, name, places)

    def _new_learner(self, name: str) -> Learner:
        roster = self.squad.roster
        sides = [np.flatnonzero(np.isin(roster.groups[name], side)).tolist() for side in roster.sides.values()]
        is_self_play = len(roster.learning(roster.sides)) > 1
        part = Part(name, self.squad.models[name], list(filter(None, sides)), self._cast.own_en, is_self_play)
        kind: Any = ValueLearner if self._agent.mixes_values else OnPolicyLearner
        learner: Learner = kind(self._agent, self._config.buffer, part, self.env)
        return learner

    def _open(self, like: Team) -> TeamEnv:
        config = self._config
        helpers = 0
        if config.steps >= _STEPS_FOR_PROCESSES:
            helpers = max(0, min(thread_count(config.threads), self._copies // _COPIES_FOR_A_PROCESS) - 1)
        options = self._stages[self._curriculum.stage]
        return make_team_env(options, self._copies, config.seed, "training", helpers, self._agent.reads_state, like)

    @property
    def is_masked(self) -> bool:
        config = self._config
        if not config.eval.env:
            return self.env.team.is_masked
        with closing(make_team_env(config.eval_env, 1, config.seed, "evaluation")) as env:
            return env.team.is_masked

    @property
    def has_learned(self) -> bool:
        return any(learner.has_stepped for learner in self.learners)

    def introduction(self) -> list[str]:
        return introduction(self._config, self.squad)

    def advance(self, to_step: int) -> None:
        for tick in range(self.step // self._copies, to_step // self._copies):
            self._interact()
            self.step = (tick + 1) * self._copies
            self._tally()
            if self.learners[0].is_due:
                self._learn()
                if self._curriculum.moves_on(self.step):
                    self._enter_stage()
        self.step = to_step

    def _enter_stage(self) -> None:
        """A new stage of the curriculum starts new episodes."""
        self.env.close()
        self.env = self._open(self.env.team)

    def _begin(self, copies: Array) -> None:
        self._returns.begin(self.env, copies, self._episodes + np.arange(len(copies)))
        self._episodes += len(copies)
        lineups = np.zeros(len(copies), np.int64)
        if self._pasts:
            lineups = self._rngs["opponents"].integers(1, 1 + len(self._pasts), len(copies))
        self._cast.begin(copies, lineups * (copies < self._past_copies))
        for learner in self.learners:
            learner.begin(copies)

    def _interact(self) -> None:
        env, action_end = self.env, self.env.blank_actions()
        if len(idle := np.flatnonzero(~env.alive_en.any(axis=1))):
            self._begin(idle)
        for learner in self.learners:
            own_end = learner.act(env, self.step - self.step % self._copies, self._rngs["actions"])
            action_end[:, learner.model.inputs.places, : own_end.shape[-1]] = own_end
        self._cast.act(env, action_end, self._rngs["opponents"])
        self._returns.step(env, action_end)
        for learner in self.learners:
            learner.observe(env)

    def _tally(self) -> None:
        env = self.env
        for copy in np.flatnonzero(~env.alive_en.any(axis=1) & np.isfinite(self._returns.length_e)).tolist():
            row = {"step": self.step, **self._returns.row(copy)}
            row |= {key: float(env.tallies()[key][copy]) for key in self._metrics}
            self._finished.append(self._scores.complete(row))
            self._curriculum.note(self._finished[-1:])
            self.watch.note_episode(env.offered)

    def finished_episodes(self) -> list[Metrics]:
        finished, self._finished = self._finished, []
        return finished

    def _learn(self) -> None:
        lr_share = self._schedule.lr_share(self.step)
        for learner in self.learners:
            suffix = f"_{learner.name}" if len(self.squad.roster.groups) > 1 else ""
            figures = learner.learn(self.env, lr_share, self._rngs["updates"])
            self._figures |= {name + suffix: value for name, value in figures.items()}

    def diagnostics(self) -> Metrics:
        return self._figures | self._curriculum.diagnostics()

    def state(self) -> State:
        return {
            **self.squad.state(),
            # A mask may have turned up since the start.
            "team": self.env.team.describe(),
            "cast": self._cast.state(),
            "other_runs": self.other_runs.state(),
            "learners": [learner.state() for learner in self.learners],
            "curriculum": self._curriculum.state(),
            "schedule": self._schedule.state(),
            "episodes": self._episodes,
            "returns": self._returns.state(),
            "env": self.env.state(),
            "evaluator": self._evaluator.state(),
            "watch": self.watch.state(),
            "rngs": {name: rng.bit_generator.state for name, rng in self._rngs.items()},
        }

    def adopt(self, state: State) -> None:
        trained = Team.rebuild(state["team"])
        if order_of(arranged(self.env.team, trained)) != order_of(self.env.team):
            self.close()
            self._build(self.squad.roster, trained)
        places = dict(state["groups"])
        stored = dict(zip(places, state["models"], strict=True))
        is_one = len(places) == len(self.squad.roster.groups) == 1
        names = list(places if is_one else self.squad.models)
        if missing := [name for name in names if name not in stored]:
            cure = " It had one for all agents: set agent.groups=null." if len(stored) == 1 else ""
            raise InputError(f"The checkpoint has no policy for {', '.join(missing)}.{cure}")
        for name, model in zip(names, self.squad.models.values(), strict=True):
            if stored[name] is None:
                warn(f"The checkpoint's run did not learn to play {name}, so that group starts afresh.")
                continue
            refuse_strangers(model.inputs.group, trained.only(places[name]), any_names=self._agent.is_anonymous)
            model.restore(stored[name], self._reads_state_of(trained))

    def _reads_state_of(self, trained: Team) -> bool:
        """Formats 1 and 2 did not name a state's parts."""
        return trained.state_parts in ([], self.env.team.state_parts)

    def restore(self, state: State) -> None:
        roster = Roster.stored(self._agent, state)
        trained = roster.team
        refuse_strangers(self.env.team, trained)
        self.other_runs.restore(state["other_runs"])
        if roster.sides != self.squad.roster.sides:
            self.close()
            self._build(roster, trained)
        self.adopt(state)
        self._cast.restore(state["cast"])
        if not self._reads_state_of(trained):
            parts = self.env.team.state_parts
            raise InputError(f"The env's state() has {parts} here, but had {trained.state_parts} in training.")
        self.env.team = replace(self.env.team, given_mask=trained.given_mask)
        for learner, stored in zip(self.learners, state["learners"], strict=True):
            learner.restore(stored)
        self._schedule.restore(state["schedule"], self.step)
        if self._curriculum.restore(state["curriculum"]):
            self._enter_stage()
        self._episodes = state["episodes"]
        self._returns.restore(state["returns"])
        self.env.restore(state["env"])
        self._evaluator.restore(state["evaluator"])
        self.watch.restore(state.get("watch"))
        # The resume may have said what a rare metric's absence means.
        self.watch.awaited = [key for key in self.watch.awaited if key in self._awaited]
        for name, stored in state["rngs"].items():
            self._rngs[name].bit_generator.state = stored

    def close(self) -> None:
        try:
            self.env.close()
        finally:
            self._evaluator.close()
