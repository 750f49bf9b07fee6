"""A quick probe of an env before a run: faults that would spoil training without a word are found here.

It has copies of its own, which are closed before the run builds any.
"""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from rlrun.config.envs import MAX_EPISODE_STEPS, OutsideEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, RunError, SettingError, explain_in_place, suggest, warn
from rlrun.core.seeding import global_generators_kept, stream
from rlrun.envs.hosting import close_all, open_hosts
from rlrun.envs.info import PATIENCE, never_appears, sometimes_missing
from rlrun.envs.mismatch import Flaw
from rlrun.envs.simulation import Simulation

_STEPS, _LEAST_STEPS, _SECONDS_FOR_A_PASS = 16, 3, 0.2
_STEPS_BESIDE, _ATTEMPTS = 5, 4
_SECONDS_TO_SEARCH = 4.0
_ISOLATE = "Add env.isolate=true, which gives each copy a process of its own."
_INEXACT = "So evaluations of one checkpoint will differ, and a resumed run will not be exact."
_NOT_ALWAYS = (
    f"The env's seed does not always repeat it: once, the same seed and actions gave another episode. {_INEXACT}"
)


@dataclass
class Findings:
    flaws: list[Flaw] = field(default_factory=list)
    awaited: list[str] = field(default_factory=list)
    """Keys of `info` that did not appear, in too few episodes to tell."""

    def announce(self) -> list[str]:
        """Refuses what is fatal, warns of the rest, and gives `awaited`."""
        for flaw in self.flaws:
            if flaw.is_fatal:
                raise InputError(flaw.message)
        for flaw in self.flaws:
            warn(flaw.message)
        return self.awaited


def _moves(subject: Simulation, seed: int) -> Iterator[Any]:
    """Endless random play, with a fingerprint after each reset and each step."""
    rng = stream(seed, "probe")
    while True:
        subject.reset(int(rng.integers(2**31)))
        yield subject.fingerprint()
        while not subject.is_over:
            subject.step_at_random(rng)
            yield subject.fingerprint()


@dataclass
class Probe:
    build: Callable[[], Simulation]
    env: OutsideEnv
    must_end: bool
    """Whole episodes will be played."""
    shared: bool
    """Copies will share a process. If not, the probe builds only one."""
    build_neighbour: Callable[[], Simulation] | None = None
    """An env with other options that will be in that process too."""

    def describe(self) -> Findings:
        self._findings = Findings(awaited=self.env.awaited_keys)
        self._length = _STEPS
        self._saw_an_end = False
        with global_generators_kept(0), ExitStack() as self._stack:
            first = self._opened(self.build)
            try:
                self._try(first)
            except (InputError, SettingError) as error:
                self._find(str(error), fatal=True)
            except (Exception, SystemExit):
                # The run will meet this too, and keep its traceback.
                pass
        return self._findings

    def _opened(self, build: Callable[[], Simulation]) -> Simulation:
        subject = build()
        self._stack.callback(subject.close)
        return subject

    def close(self) -> None:
        pass

    def _find(self, message: str, fatal: bool = False) -> None:
        self._findings.flaws.append(Flaw(message, fatal))

    def _try(self, first: Simulation) -> None:
        first.examining = True
        try:
            seen = self._pass(first, 0, measure=True)
        finally:
            self._findings.flaws += first.flaws()
        first.examining = False
        repeats = self._pass(first, 0) == seen
        self._search(first)
        if not repeats:
            hides = f" It also hides whether copies disturb each other. If they might: {_ISOLATE}"
            self._find(
                f"The env's seed does not repeat it: the same seed and actions gave another episode. {_INEXACT} "
                f"Draw from self.np_random, and carry nothing between episodes.{hides if self.shared else ''}"
            )
        alone = None
        try:
            with global_generators_kept(1):
                second = self._opened(self.build) if self.shared else first
            alone = self._pass(second, 1)
            if repeats:
                self._compare(first, second, seen, alone)
        except Exception as error:
            if self.shared:
                # Until `alone`, the second copy does only what the first has done.
                self._find(f"One copy of the env fails beside another. {explain_in_place(error)} {_ISOLATE}", not alone)

    def _pass(
        self, subject: Simulation, seed: int, measure: bool = False, between: Callable[[], Any] = tuple
    ) -> list[Any]:
        """The same moves each time, with the global generators seeded by `seed`."""
        seen, deadline = [], time.monotonic() + _SECONDS_FOR_A_PASS
        with global_generators_kept(seed):
            for fingerprint in _moves(subject, 0):
                seen.append(fingerprint)
                self._saw_an_end |= subject.is_over
                if measure and len(seen) > _LEAST_STEPS and time.monotonic() > deadline:
                    self._length = len(seen)
                if len(seen) == self._length:
                    break
                between()
        return seen

    def _compare(self, first: Simulation, second: Simulation, seen: list[Any], alone: list[Any]) -> None:
        if alone != seen:
            self._find(
                f"The env's seed does not repeat it: another copy gave another episode. {_INEXACT} "
                "Draw from self.np_random, not from np.random, random or torch, and only after reset(seed=...)."
            )
        if not self.shared:
            return

        def beside(other: Simulation, generators: Callable[[], AbstractContextManager[None]]) -> list[Any]:
            moves = islice(_moves(other, 1), _STEPS_BESIDE)

            def move_the_other() -> None:
                with generators():
                    next(moves, None)

            return self._pass(second, 1, between=move_the_other)

        def disturbs(other: Simulation, generators: Callable[[], AbstractContextManager[None]]) -> bool:
            """Box2D now and then rounds otherwise, whatever is beside it. A disturbance comes every time."""
            agrees_at = next(
                (attempt for attempt in range(_ATTEMPTS) if beside(other, generators) in (alone, seen)), None
            )
            if agrees_at and Flaw(_NOT_ALWAYS, False) not in self._findings.flaws:
                self._find(_NOT_ALWAYS)
            return agrees_at is None

        if disturbs(first, global_generators_kept):
            self._find(
                f"Copies of the env disturb each other: one's episode changes as another moves. {_ISOLATE}", True
            )
        elif alone == seen and disturbs(first, nullcontext):
            self._find(f"Copies of the env share a global random generator. {_INEXACT} {_ISOLATE}")
        if self.build_neighbour and disturbs(self._opened(self.build_neighbour), global_generators_kept):
            self._find(f"The env that eval.env gives disturbs the training env. {_ISOLATE}", True)

    def _search(self, subject: Simulation) -> None:
        """Plays on, for as long as a key of `info` or the end of an episode has yet to be seen."""
        findings = self._findings
        episodes = length = 0
        awaits_end = self.must_end and not (subject.has_time_limit or self._saw_an_end)
        moves = _moves(subject, 2)
        deadline = time.monotonic() + _SECONDS_TO_SEARCH
        while True:
            for key in findings.awaited:
                if key in subject.offered and key in self.env.metrics and episodes > subject.is_over:
                    self._find(sometimes_missing(key), fatal=True)
            findings.awaited = [key for key in findings.awaited if key not in subject.offered]
            unseen = [key for key in findings.awaited + self.env.metrics if key not in subject.offered]
            if not (unseen or awaits_end):
                return
            if episodes == PATIENCE or length > MAX_EPISODE_STEPS or time.monotonic() > deadline:
                break
            next(moves)
            length += 1
            if subject.is_over:
                episodes += 1
                length = 0
                awaits_end = False
        if awaits_end:
            self._find(self.env.endless(length - 1), fatal=length > MAX_EPISODE_STEPS)
        if findings.awaited and episodes:
            self._find(never_appears(unseen[0], subject.offered, episodes), fatal=episodes == PATIENCE)
        elif unseen and episodes:
            offered = suggest(unseen[0], subject.offered)
            self._find(f"env.metrics: the env's info had no {unseen[0]} in {episodes:,} random episodes. {offered}")


def _run(probe: Probe) -> Findings:
    """An env that will have a process to itself is probed in one, since it may not bear being built twice."""
    try:
        ((host, findings),) = open_hosts(not probe.shared, copy.copy, [(probe,)])
    except (InputError, RunError) as error:
        if probe.shared:
            raise
        # If that is the env's habit, the run will meet it too.
        flaws = [Flaw(f"In a probe: {error}", False)] if isinstance(error, RunError) else []
        return Findings(flaws, probe.env.awaited_keys)
    close_all([host])
    assert isinstance(findings, Findings)
    return findings


def probe_envs(config: RunConfig, subject: Callable[..., Simulation], copies: int) -> list[Findings]:
    """Of the training env, and of evaluation's if that differs. `subject` takes an env's config and its purpose."""
    training = config.env
    evaluation = config.eval_env
    assert isinstance(training, OutsideEnv) and isinstance(evaluation, OutsideEnv)
    plays_whole = config.eval_mode == "episodes"
    evaluates_here = config.eval_mode != "off" and not evaluation.isolate
    build = partial(subject, training, "training")
    build_other = partial(subject, evaluation, "evaluation")
    shared = not training.isolate and (copies > 1 or evaluates_here)
    if config.eval_mode == "off" or evaluation == training:
        return [_run(Probe(build, training, plays_whole, shared))]
    return [
        _run(Probe(build, training, False, shared, build_other if evaluates_here else None)),
        _run(Probe(build_other, evaluation, plays_whole, evaluates_here)),
    ]
