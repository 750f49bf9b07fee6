"""Collecting experience from the training env's copies.

They take turns: step s belongs to copy s mod n. A copy's action is chosen n − 1 steps before its turn, so that isolated
copies all work at once, and while the networks update. The order is fixed, so isolating them changes no result.
"""

from rlrun.core.seeding import stream
from rlrun.core.types import Metrics, State
from rlrun.envs.episodes import Episodes
from rlrun.envs.info import EpisodeScores, InfoWatch
from rlrun.envs.simulator import Seen
from rlrun.experience.config import ExploringConfig
from rlrun.experience.evaluation import Player
from rlrun.experience.exploration import Explorer
from rlrun.experience.replay import EpisodeReplay
from rlrun.experience.returns import SeenReturns
from rlrun.experience.rollouts import Rollouts

# One lucky find is too little to learn from.
_ENOUGH_FINDS, _LONGEST_SEARCH = 5, 20_000


class Collector:
    def __init__(
        self,
        config: ExploringConfig,
        envs: list[Episodes],
        player: Player,
        buffer: EpisodeReplay | Rollouts,
        watch: InfoWatch,
        returns: SeenReturns,
        scores: EpisodeScores,
    ) -> None:
        self._config = config
        self._envs = envs
        self._buffer = buffer
        self._watch = watch
        self._returns = returns
        streams = [stream(env.seed, "actions", *([copy] if copy else [])) for copy, env in enumerate(envs)]
        self._explorers = [Explorer(config, player, env, returns, rng) for env, rng in zip(envs, streams, strict=True)]
        self._scores = scores
        self.finished: list[Metrics] = []
        self.has_policy = False
        """If true, no action is random: the networks come from another run, or learn only from their own actions."""

    def collect(self, step: int) -> Seen:
        """Add step number `step`, counted from 0, to the buffer."""
        count = len(self._envs)
        for due in range(step, step + count):
            if self._envs[due % count].action_under_way is None:
                self._send(due % count, due)
        copy = step % count
        env, explorer = self._envs[copy], self._explorers[copy]
        env.finish()
        seen = env.seen
        explorer.rewards.note(seen.reward, seen.terminated)
        self._buffer.add(env.previous_action, seen, explorer.memory[0], copy)
        self._returns.add(seen.reward, seen.terminated, copy)
        if seen.is_over:
            self.finished.append({"step": step + 1, **self._scores.complete(env.score())})
            self._watch.note_episode(seen.offered)
        return seen

    def _send(self, copy: int, step: int) -> None:
        env, explorer = self._envs[copy], self._explorers[copy]
        if not env.running:
            env.begin(copy if env.index < 0 else env.index + len(self._envs))
            explorer.begin_episode()
            self._buffer.begin(env.seen, copy)
        finds = sum(other.rewards.finds for other in self._explorers)
        at_random = not self.has_policy and self._is_at_random(step, env.index // len(self._envs), finds)
        env.start_step(explorer.choose(at_random, searching=finds < _ENOUGH_FINDS))

    def _is_at_random(self, step: int, episode: int, finds: int) -> bool:
        if step < self._config.steps_before_learning:
            return True
        # While every step has paid the same, the policy can only have learned noise, and would explore less.
        if not any(explorer.rewards.has_signal for explorer in self._explorers):
            return True
        # After one find the policy may already know the way, so it gets every other episode.
        if finds >= _ENOUGH_FINDS or (finds and episode % 2):
            return False
        return self._config.warmup_steps is None and step < _LONGEST_SEARCH

    def state(self) -> State:
        pairs = zip(self._envs, self._explorers, strict=True)
        first, *others = ({"env": env.state(), "explorer": explorer.state()} for env, explorer in pairs)
        return first | {"other_copies": others}

    def restore(self, state: State) -> None:
        """After the buffer's own."""
        for copy, stored in enumerate([state, *state["other_copies"]]):
            self._envs[copy].restore(stored["env"], self._buffer.can_go_on(copy))
            self._explorers[copy].restore(stored["explorer"])
