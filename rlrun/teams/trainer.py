"""The inner loop of a team: fill a rollout, then each group learns from its part."""

import textwrap
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from rlrun.config.envs import EpisodicEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, warn
from rlrun.core.machine import keep_freed_memory, thread_count
from rlrun.core.seeding import stream
from rlrun.core.types import Metrics, State
from rlrun.envs.info import EpisodeScores, InfoWatch
from rlrun.experience.curriculum import Curriculum
from rlrun.experience.matches import Evaluation
from rlrun.families.episodic import EpisodicTrainer
from rlrun.teams.acting import Acting
from rlrun.teams.config import OutsideTeamEnv, Rollout, TeamAgent
from rlrun.teams.envs.base import Team, TeamEnv
from rlrun.teams.envs.catalogue import make_team_env, stages
from rlrun.teams.envs.naming import arranged, order_of, refuse_strangers
from rlrun.teams.evaluation import ENVS_AT_ONCE, TeamMatch
from rlrun.teams.framework import use_threads
from rlrun.teams.groups import find_groups, in_words
from rlrun.teams.learner import GroupLearner
from rlrun.teams.limits import check
from rlrun.teams.model import models_for
from rlrun.teams.returns import Returns, group_columns
from rlrun.teams.schedule import Schedule

_COPIES_FOR_A_PROCESS, _STEPS_FOR_PROCESSES = 8, 50_000
"""With fewer, messages or starting a process would cost more than it saves."""
_FEATURES_IN_WORDS = {
    "flat": "Observations are read as vectors; agent.features=cnn reads grids.",
    "cnn": "Pictures are read by a convolutional network; agent.features=flat does without.",
}


class TeamTrainer(EpisodicTrainer):
    """All copies of the env step at once, each time `step` passes a multiple of their number."""

    def __init__(self, config: RunConfig) -> None:
        agent = config.agent
        assert isinstance(agent, TeamAgent) and isinstance(config.buffer, Rollout)
        assert isinstance(config.env, EpisodicEnv)
        check(config)
        use_threads(thread_count(config.threads))
        keep_freed_memory()
        self._config = config
        self._agent = agent
        self._copies = config.buffer.envs
        self._stages = stages(config.env)
        self._curriculum = Curriculum(config.env.curriculum, *config.score("return", True), self._copies)
        self.watch = InfoWatch()
        self._metrics = config.env.metrics
        self._awaited = config.env.awaited_keys
        self._scores = EpisodeScores(config.env.metrics, config.env.meanings)
        self._finished: list[Metrics] = []
        self._build(None)
        self._rngs = {name: stream(config.seed, name) for name in ("actions", "updates")}
        self._schedule = Schedule(agent, config.steps)
        self._episodes = 0
        self._figures: Metrics = {}

    def _build(self, like: Team | None) -> None:
        """The envs, with their agents and Dicts in the order of `like`, and all that depends on that order."""
        config, agent = self._config, self._agent
        assert isinstance(config.buffer, Rollout)
        self.env = self._open(like)
        team = self.env.team
        try:
            self.groups = find_groups(agent.groups, team)
            self.models = models_for(agent, team, self.groups, config.seed)
        except BaseException:
            self.env.close()
            raise
        named = zip(self.groups, self.models, strict=True)
        self.learners = [GroupLearner(name, agent, config.buffer, model, self.env) for name, model in named]
        columns = ["step", "return", *group_columns(self.groups), "length", *self._metrics]
        self.episode_columns = self._curriculum.columns(columns)
        self._returns = Returns(self.env, self.groups)
        open_match = partial(TeamMatch, config, partial(Acting, self.models), agent.groups, team)
        self._evaluator = Evaluation(config, open_match, ENVS_AT_ONCE, self.watch)

    def _open(self, like: Team | None) -> TeamEnv:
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
        return any(learner.optimizer.adam.has_stepped for learner in self.learners)

    def introduction(self) -> list[str]:
        lines, columns = [], list(group_columns(self.groups))
        if columns or isinstance(self._config.env, OutsideTeamEnv):
            apart = " Each has its own policy and rewards; agent.groups=null makes them one team." if columns else ""
            lines.append(f"Groups: {in_words(self.groups, self.env.team)}.{apart}")
        if columns and self._config.eval.metric is None:
            lines.append(
                "The mean return of all agents picks the best checkpoint and ranks this run. If the groups are rivals "
                f"it can mean nothing: choose a side, as in eval.metric={columns[0]}."
            )
        if columns and self._agent.control == "central" and all(len(own) == 1 for own in self.groups.values()):
            warn("Every agent is a group of its own, so agent.control=central joins none. Set agent.groups=null.")
        chosen = {name: model.inputs.features for name, model in zip(self.groups, self.models, strict=True)}
        if self._agent.features == "auto":
            kinds = dict.fromkeys(chosen.values())
            each = [f"{features} for {name}" for name, features in chosen.items()] if len(kinds) > 1 else kinds
            lines.append(f"Features: {', '.join(each)}. {' '.join(_FEATURES_IN_WORDS[kind] for kind in kinds)}")
        if self._agent.critic == "central":
            sources = dict.fromkeys(model.inputs.critic_reads for model in self.models)
            lines.append(f"The central critic reads {', or '.join(sources)}.")
        return [textwrap.fill(line, 120, subsequent_indent="  ") for line in lines]

    def advance(self, to_step: int) -> None:
        for tick in range(self.step // self._copies, to_step // self._copies):
            self._interact()
            self.step = (tick + 1) * self._copies
            self._tally()
            if self.learners[0].rollout.is_full:
                self._learn()
                if self._curriculum.moves_on(self.step):
                    self._enter_stage()
        self.step = to_step

    def _enter_stage(self) -> None:
        """A new stage of the curriculum starts new episodes."""
        self.env.close()
        self.env = self._open(self.env.team)

    def _interact(self) -> None:
        env, action_end = self.env, self.env.blank_actions()
        idle = np.flatnonzero(~env.alive_en.any(axis=1))
        if len(idle):
            self._returns.begin(env, idle, self._episodes + np.arange(len(idle)))
            self._episodes += len(idle)
            for learner in self.learners:
                learner.begin(idle)
        for learner in self.learners:
            own_end = learner.act(env, self._rngs["actions"])
            action_end[:, learner.model.inputs.places, : own_end.shape[-1]] = own_end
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
        self._figures = {}
        for learner in self.learners:
            suffix = f"_{learner.name}" if len(self.learners) > 1 else ""
            figures = learner.learn(self.env, lr_share, self._rngs["updates"])
            self._figures |= {name + suffix: value for name, value in figures.items()}

    def diagnostics(self) -> Metrics:
        return self._figures | self._curriculum.diagnostics()

    def state(self) -> State:
        return {
            "team": self.env.team.describe(),
            "groups": [[name, places] for name, places in self.groups.items()],
            "models": [model.state() for model in self.models],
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
            self._build(trained)
        places = dict(state["groups"])
        stored = dict(zip(places, state["models"], strict=True))
        names = list(places) if len(places) == len(self.groups) == 1 else list(self.groups)
        if missing := [name for name in names if name not in stored]:
            cure = " It had one for all agents: set agent.groups=null." if len(stored) == 1 else ""
            raise InputError(f"The checkpoint has no policy for {', '.join(missing)}.{cure}")
        is_anonymous = self._agent.control == "shared" and not self._agent.tells_id
        for name, model in zip(names, self.models, strict=True):
            refuse_strangers(model.inputs.group, trained.only(places[name]), any_names=is_anonymous)
            model.restore(stored[name], self._reads_state_of(trained))

    def _reads_state_of(self, trained: Team) -> bool:
        """Formats 1 and 2 did not name a state's parts."""
        return trained.state_parts in ([], self.env.team.state_parts)

    def restore(self, state: State) -> None:
        trained = Team.rebuild(state["team"])
        refuse_strangers(self.env.team, trained)
        self.adopt(state)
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
        for name, rng in self._rngs.items():
            rng.bit_generator.state = state["rngs"][name]

    def close(self) -> None:
        try:
            self.env.close()
        finally:
            self._evaluator.close()
