"""The inner loop of a team: fill a rollout, then learn from it."""

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.machine import keep_freed_memory, thread_count
from rlrun.core.seeding import stream
from rlrun.core.types import Metrics, State
from rlrun.envs.info import InfoWatch
from rlrun.families.episodic import EpisodicTrainer
from rlrun.families.pursuit.advantages import Experience, estimate_advantages, standardized, team_mean
from rlrun.families.pursuit.config import Rollout, TeamAgent
from rlrun.families.pursuit.distribution import choose
from rlrun.families.pursuit.envs.catalogue import make_team_env, stages
from rlrun.families.pursuit.evaluation import Evaluator
from rlrun.families.pursuit.framework import use_threads
from rlrun.families.pursuit.limits import check
from rlrun.families.pursuit.model import Model
from rlrun.families.pursuit.ppo import Ppo
from rlrun.families.pursuit.rollout import RolloutBuffer
from rlrun.families.pursuit.trpo import Trpo


class TeamTrainer(EpisodicTrainer):
    """All copies of the env step at once, each time `step` passes a multiple of their number."""

    def __init__(self, config: RunConfig) -> None:
        agent, rollout = config.agent, config.buffer
        assert isinstance(agent, TeamAgent) and isinstance(rollout, Rollout)
        check(config)
        use_threads(thread_count(config.threads))
        keep_freed_memory()
        self._agent, self._seed, self._copies = agent, config.seed, rollout.envs
        self._stages, self._stage = stages(config.env), 0
        self.env = make_team_env(self._stages[0], rollout.envs, config.seed, "training")
        self.model = Model(agent, self.env.team, config.seed)
        self.optimizer = Ppo(agent, self.model) if agent.algorithm == "ppo" else Trpo(agent, self.model)
        self.rollout = RolloutBuffer(rollout.length, self.env.observation_eno, self.model.networks.actions)
        self.watch, self._metrics = InfoWatch(), getattr(config.env, "metrics", [])
        self.episode_columns = ["step", "return", "length", *self._metrics]
        self._return_e, self._length_e = np.zeros((2, rollout.envs))
        self._finished: list[Metrics] = []
        self._evaluator = Evaluator(
            config, lambda env, rng: choose(self.model(env.observation_eno)[0], rng), self.watch
        )
        self._rngs = {name: stream(config.seed, name) for name in ("actions", "updates")}
        self._episodes = 0
        self._figures: Metrics = {}

    def advance(self, to_step: int) -> None:
        for tick in range(self.step // self._copies, to_step // self._copies):
            self._interact()
            self.step = (tick + 1) * self._copies
            self._tally()
            if self.rollout.is_full:
                self._learn()
                self._enter(max(step for step in self._stages if step <= self.step))
        self.step = to_step

    def _enter(self, stage: int) -> None:
        """A new stage of the curriculum starts new episodes."""
        if stage != self._stage:
            self.env.close()
            self.env, self._stage = (make_team_env(self._stages[stage], self._copies, self._seed, "training"), stage)

    def _interact(self) -> None:
        env, rollout, now = self.env, self.rollout, self.rollout.filled
        idle = np.flatnonzero(~env.alive_en.any(axis=1))
        if len(idle):
            env.begin(idle, self._episodes + np.arange(len(idle)))
            self._episodes += len(idle)
            self._return_e[idle] = self._length_e[idle] = 0
            # An episode that could not be restored must not be joined to the one that replaces it.
            rollout.goes_on_ten[now - 1, idle] = 0
        rollout.observation_teno[now], rollout.alive_ten[now] = env.observation_eno, env.alive_en
        rollout.logit_tena[now], rollout.value_ten[now] = self.model(env.observation_eno)
        rollout.action_ten[now] = action_en = choose(rollout.logit_tena[now], self._rngs["actions"])
        env.step(action_en)
        rollout.reward_ten[now], rollout.goes_on_ten[now] = env.reward_en, env.alive_en
        cut = env.truncated_en.any()
        rollout.cut_value_ten[now] = self.model(env.observation_eno)[1] * env.truncated_en if cut else 0
        rollout.filled += 1

    def _tally(self) -> None:
        env = self.env
        self._return_e += env.reward_en.mean(axis=1)
        self._length_e += 1
        for copy in np.flatnonzero(~env.alive_en.any(axis=1) & np.isfinite(self._length_e)).tolist():
            row = {"step": self.step, "return": float(self._return_e[copy]), "length": int(self._length_e[copy])}
            self._finished.append(row | {key: float(env.tallies()[key][copy]) for key in self._metrics})
            self.watch.note_episode(env.offered)

    def finished_episodes(self) -> list[Metrics]:
        finished, self._finished = self._finished, []
        return finished

    def _learn(self) -> None:
        agent, model, rollout = self._agent, self.model, self.rollout
        central = agent.control == "central"
        share = 1.0 if central else agent.team_reward
        rollout.reward_ten += share * (team_mean(rollout.reward_ten, rollout.alive_ten) - rollout.reward_ten)
        advantage_ten = estimate_advantages(rollout, model(self.env.observation_eno)[1], agent.gamma, agent.lmbda)
        observation_bno, action_bn, alive_bn, logit_bna, advantage_bn, return_bn = (
            values.reshape(-1, *values.shape[2:])
            for values in (
                rollout.observation_teno,
                rollout.action_ten,
                rollout.alive_ten,
                rollout.logit_tena,
                advantage_ten,
                advantage_ten + rollout.value_ten,
            )
        )
        living_bn = alive_bn > 0
        returns = return_bn[living_bn].astype(np.float64)
        explained = 1 - advantage_bn[living_bn].var() / max(returns.var(), 1e-12)
        model.returns.add(returns.mean(), returns.var(), len(returns))
        model.refresh()
        advantage_bn = standardized(team_mean(advantage_bn, alive_bn) * alive_bn if central else advantage_bn, alive_bn)
        target_bn = (return_bn - model.value_shift) * model.value_scale
        experience = Experience(observation_bno, action_bn, alive_bn, logit_bna, advantage_bn, target_bn)
        remaining = 1 - min(1, self.step / agent.anneal_steps) if agent.anneal_steps else 1
        lr = agent.lr * (agent.final_lr_share + (1 - agent.final_lr_share) * remaining)
        figures = self.optimizer.update(experience, lr, self._rngs["updates"])
        self._figures = figures | {"explained_variance": float(explained), "lr": lr}
        # Only now, so that the update saw the inputs that the rollout's policy saw.
        if agent.normalize_observations:
            seen_bo = observation_bno[living_bn].astype(np.float32)
            model.observations.add(seen_bo.mean(axis=0, dtype=np.float64), seen_bo.var(axis=0), len(seen_bo))
            model.refresh()
        rollout.filled = 0

    def diagnostics(self) -> Metrics:
        return self._figures

    def state(self) -> State:
        return {
            "team": self.env.team.describe(),
            "model": self.model.state(),
            "adam": self.optimizer.adam.state(),
            "rollout": self.rollout.state(),
            "stage": self._stage,
            "episodes": self._episodes,
            "so_far": np.stack([self._return_e, self._length_e]),
            "env": self.env.state(),
            "evaluator": self._evaluator.state(),
            "watch": self.watch.state(),
            "rngs": {name: rng.bit_generator.state for name, rng in self._rngs.items()},
        }

    def adopt(self, state: State) -> None:
        self.model.restore(state["model"])

    def restore(self, state: State) -> None:
        self.adopt(state)
        self.optimizer.adam.restore(state["adam"])
        self.rollout.restore(state["rollout"])
        self._enter(state["stage"])
        self._episodes = state["episodes"]
        # Format 1 kept no tally, so its episodes in progress get no row.
        self._return_e, self._length_e = np.array(state.get("so_far", np.full((2, self._copies), np.nan)))
        self.env.restore(state["env"])
        self._evaluator.restore(state["evaluator"])
        self.watch.restore(state.get("watch"))
        for name, rng in self._rngs.items():
            rng.bit_generator.state = state["rngs"][name]

    def close(self) -> None:
        try:
            self.env.close()
        finally:
            self._evaluator.close()
