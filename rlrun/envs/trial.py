"""A quick trial of an env before a run: faults that would spoil training without a word are found here.

It has copies of its own, which are closed before the run builds any.
"""

import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol

import numpy as np

from rlrun.core.errors import InputError, RunError, SettingError, explain_in_place, warn
from rlrun.core.seeding import stream
from rlrun.core.types import Rng
from rlrun.envs.common import MAX_EPISODE_STEPS
from rlrun.envs.hosting import close_all, open_hosts
from rlrun.envs.info import PATIENCE, never_appears
from rlrun.envs.mismatch import Flaw

_STEPS, _LEAST_STEPS, _SECONDS_FOR_A_PASS = 16, 3, 0.2
_STEPS_BESIDE = 5
_SECONDS_TO_SEARCH, _LEAST_EPISODES = 4.0, 5
_ISOLATE = "Add env.isolate=true, which gives each copy a process of its own."
_INEXACT = "So evaluations of one checkpoint will differ, and a resumed run will not be exact."


class Subject(Protocol):
    """What a simulator offers the trial."""

    flaws: dict[str, Flaw]
    """Filled while `examining` is true."""
    examining: bool
    is_over: bool
    has_time_limit: bool
    time_limit_advice: str

    @property
    def offered(self) -> set[str]:
        """As in `InfoReader`."""

    def reset(self, seed: int) -> Any: ...

    def step_at_random(self, rng: Rng) -> Any: ...

    def fingerprint(self) -> Any:
        """Of all that the episode has shown so far."""

    def close(self) -> None: ...


@dataclass
class Findings:
    flaws: list[Flaw] = field(default_factory=list)
    awaited: list[str] = field(default_factory=list)
    """Keys of `env.metrics` that did not appear, in too few episodes to tell."""

    def announce(self, strict: bool) -> list[str]:
        """Refuses what is fatal, warns of the rest, and gives `awaited`."""
        for flaw in self.flaws:
            if flaw.is_fatal and strict:
                raise InputError(flaw.message)
        for flaw in self.flaws:
            warn(flaw.message)
        return self.awaited


def _generators() -> list[tuple[Callable[[], Any], Callable[[Any], Any], Callable[[int], Any]]]:
    """How to get, set and seed each global generator."""
    found: list[Any] = [
        (random.getstate, random.setstate, random.seed),
        (np.random.get_state, np.random.set_state, np.random.seed),
    ]
    if torch := sys.modules.get("torch"):
        found.append((torch.get_rng_state, torch.set_rng_state, torch.default_generator.manual_seed))
    return found


@contextmanager
def _global_generators_kept(seed: int | None = None) -> Iterator[None]:
    generators = _generators()
    states = [get() for get, _, _ in generators]
    try:
        if seed is not None:
            for _, _, seed_with in generators:
                seed_with(seed)
        yield
    finally:
        for (_, put, _), state in zip(generators, states, strict=True):
            put(state)


def _moves(subject: Subject, seed: int) -> Iterator[Any]:
    """Endless random play, with a fingerprint after each reset and each step."""
    rng = stream(seed, "trial")
    while True:
        subject.reset(int(rng.integers(2**31)))
        yield subject.fingerprint()
        while not subject.is_over:
            subject.step_at_random(rng)
            yield subject.fingerprint()


class Trial:
    def __init__(self, build: Callable[[], Subject], metrics: Sequence[str], shared: bool, must_end: bool) -> None:
        """`shared` says that copies will share a process, and `must_end` that whole episodes will be played."""
        self._build, self._metrics, self._shared, self._must_end = build, metrics, shared, must_end
        self._findings, self._length = Findings(awaited=list(metrics)), _STEPS
        self._saw_an_end = False

    def describe(self) -> Findings:
        with _global_generators_kept(0), ExitStack() as self._stack:
            first = self._build()
            self._stack.callback(first.close)
            try:
                self._try(first)
            except (InputError, SettingError) as error:
                self._find(str(error), fatal=True)
            except Exception:
                # The run will meet this too, and keep its traceback.
                pass
        return self._findings

    def close(self) -> None:
        pass

    def _find(self, message: str, fatal: bool = False) -> None:
        self._findings.flaws.append(Flaw(message, fatal))

    def _try(self, first: Subject) -> None:
        first.examining = True
        try:
            seen = self._pass(first, 0, measure=True)
        finally:
            self._findings.flaws += first.flaws.values()
        first.examining = False
        repeats = self._pass(first, 0) == seen
        self._search(first)
        if not repeats:
            self._find(
                f"The env's seed does not repeat it: the same seed and actions gave another episode. {_INEXACT} "
                "Draw from self.np_random, and carry nothing between episodes, as wrappers that normalise do."
            )
        if not self._shared:
            self._stack.close()
        alone = None
        try:
            with _global_generators_kept(1):
                second = self._build()
            self._stack.callback(second.close)
            alone = self._pass(second, 1)
            if repeats:
                self._compare(first, second, seen, alone)
        except Exception as error:
            if self._shared:
                # Until `alone`, the second copy does only what the first has done.
                self._find(f"One copy of the env fails beside another. {explain_in_place(error)} {_ISOLATE}", not alone)

    def _pass(
        self, subject: Subject, seed: int, measure: bool = False, between: Callable[[], Any] = tuple
    ) -> list[Any]:
        """The same moves each time, with the global generators seeded by `seed`."""
        seen, deadline = [], time.monotonic() + _SECONDS_FOR_A_PASS
        with _global_generators_kept(seed):
            for fingerprint in _moves(subject, 0):
                seen.append(fingerprint)
                self._saw_an_end |= subject.is_over
                if measure and len(seen) > _LEAST_STEPS and time.monotonic() > deadline:
                    self._length = len(seen)
                if len(seen) == self._length:
                    break
                between()
        return seen

    def _compare(self, first: Subject, second: Subject, seen: list[Any], alone: list[Any]) -> None:
        if alone != seen:
            self._find(
                f"The env's seed does not repeat it: another copy gave another episode. {_INEXACT} "
                "Draw from self.np_random, not from np.random, random or torch, and only after reset(seed=...)."
            )
        if not self._shared:
            return

        def beside_the_first(generators: Callable[[], AbstractContextManager[None]]) -> list[Any]:
            others = islice(_moves(first, 1), _STEPS_BESIDE)

            def move_the_first() -> None:
                with generators():
                    next(others, None)

            return self._pass(second, 1, between=move_the_first)

        if beside_the_first(_global_generators_kept) != alone:
            self._find(
                f"Copies of the env disturb each other: one's episode changes when another moves. {_ISOLATE}", True
            )
        elif alone == seen and beside_the_first(nullcontext) != alone:
            self._find(f"Copies of the env share a global random generator. {_INEXACT} {_ISOLATE}")

    def _search(self, subject: Subject) -> None:
        """Plays on, for as long as a metric or the end of an episode has yet to be seen."""
        findings, episodes, length = self._findings, 0, 0
        awaits_end = self._must_end and not (subject.has_time_limit or self._saw_an_end)
        moves, deadline = _moves(subject, 2), time.monotonic() + _SECONDS_TO_SEARCH
        while True:
            findings.awaited = [key for key in self._metrics if key not in subject.offered]
            if not (findings.awaited or awaits_end):
                return
            if episodes == PATIENCE or length > MAX_EPISODE_STEPS or time.monotonic() > deadline:
                break
            next(moves)
            length += 1
            if subject.is_over:
                episodes, length, awaits_end = episodes + 1, 0, False
        if awaits_end:
            never = length > MAX_EPISODE_STEPS
            self._find(f"An episode had not ended after {length - 1:,} steps. {subject.time_limit_advice}", never)
        if findings.awaited and episodes >= _LEAST_EPISODES:
            self._find(never_appears(findings.awaited, subject.offered, episodes), fatal=True)


def try_env(
    build: Callable[[], Subject], metrics: Sequence[str], isolate: bool, shared: bool, must_end: bool
) -> Findings:
    try:
        ((host, findings),) = open_hosts(isolate, Trial, [(build, metrics, shared and not isolate, must_end)])
    except RunError as error:
        # As with an exception, the run will meet this too if it is the env's habit.
        return Findings([Flaw(f"In a trial of the env: {error}", False)], list(metrics))
    close_all([host])
    assert isinstance(findings, Findings)
    return findings
