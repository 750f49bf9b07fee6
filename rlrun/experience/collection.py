"""Collecting experience from the training env's copies.

They take turns: step s belongs to copy s mod n. A copy's action is chosen n − 1 steps before its turn, so that isolated
copies all work at once, and while the networks update. The order is fixed, so isolating them changes no result.
"""

from rlrun.core.seeding import stream
from rlrun.core.types import Metrics, State
from rlrun.envs.episodes import Episodes
from rlrun.envs.info import EpisodeScores, InfoWatch
from rlrun.experience.config import ExploringConfig
from rlrun.experience.exploration import Explorer, Player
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
        self._player = player
        self._buffer = buffer
        self._watch = watch
        self._returns = returns
        streams = [stream(env.seed, "actions", *([copy] if copy else [])) for copy, env in enumerate(envs)]
        self._explorers = [Explorer(config, player, env, returns, rng) for env, rng in zip(envs, streams, strict=True)]
        self._scores = scores
        self.finished: list[Metrics] = []
        self.has_policy = False
        """If true, no action is random: the networks come from another run, or learn only from their own actions."""

    def collect(self, step: int) -> None:
        """Add step number `step`, counted from 0, to the buffer."""
        count = len(self._envs)
        for due in range(step, step + count):
            if self._envs[due % count].action_under_way is None:
                self._send(due % count, due)
        copy = step % count
        env, explorer = self._envs[copy], self._explorers[copy]
        env.finish()
        seen = env.seen
        explorer.note(seen.reward, seen.terminated)
        self._buffer.add(env.previous_action, seen, explorer.memory[0], copy)
        self._player.observe(seen.observation, seen.reward)
        self._returns.add(seen.reward, seen.terminated, copy)
        if seen.is_over:
            self.finished.append({"step": step + 1, **self._scores.complete(env.score())})
            self._watch.note_episode(seen.offered)

    def _send(self, copy: int, step: int) -> None:
        env, explorer = self._envs[copy], self._explorers[copy]
        if not env.running:
            env.begin(copy if env.index < 0 else env.index + len(self._envs))
            explorer.begin_episode()
            self._buffer.begin(env.seen, copy)
        # While every step has paid the same, the policy can only have learned noise, and would explore less.
        at_random = step < self._config.steps_before_learning or not any(other.has_signal for other in self._explorers)
        finds = sum(other.finds for other in self._explorers)
        searching = finds < _ENOUGH_FINDS
        # After one find the policy may already know the way, so it gets every other episode.
        is_policys_turn = finds and env.index // len(self._envs) % 2
        at_random |= searching and not is_policys_turn and self._config.warmup_steps is None and step < _LONGEST_SEARCH
        env.start_step(explorer.choose(at_random and not self.has_policy, searching))

    def state(self) -> State:
        pairs = zip(self._envs, self._explorers, strict=True)
        first, *others = ({"env": env.state(), "explorer": explorer.state()} for env, explorer in pairs)
        return first | {"other_copies": others}

    def restore(self, state: State) -> None:
        """After the buffer's own."""
        for copy, stored in enumerate([state, *state["other_copies"]]):
            self._envs[copy].restore(stored["env"], self._buffer.can_go_on(copy))
            self._explorers[copy].restore(stored["explorer"])
