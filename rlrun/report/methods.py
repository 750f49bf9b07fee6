"""A paragraph for a paper's methods section. It says only what the runs themselves stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from rlrun.analysis import statistics
from rlrun.analysis.runs import TUNING, Run, keys_that_differ, short
from rlrun.core.results import CONFIRMED, read_settings
from rlrun.linear.report.results import metric_in_words
from rlrun.registry import family_of_kind

_MOST_LISTED = 6
_SEARCHES = {"compare": "its defaults and a Latin hypercube", "optuna": "chosen by Optuna", "": "a grid"}


def _listed(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last


def _values_in_words(values: Iterable[Any]) -> str:
    distinct = list({short(value): value for value in values}.values())
    numbers = sorted(value for value in distinct if type(value) in (int, float))
    others = ["automatic" if value is None else short(value) for value in distinct if type(value) not in (int, float)]
    if len(numbers) <= _MOST_LISTED:
        return _listed(
            [*(f"{number:.6g}" if isinstance(number, float) else str(number) for number in numbers), *others]
        )
    return _listed([f"{len(numbers):,} values from {numbers[0]:.6g} to {numbers[-1]:.6g}", *others])


def _seeds(runs: list[Run]) -> str:
    seeds = {run.config["seed"] for run in runs}
    return f"seed{'s' * (len(seeds) > 1)} {_values_in_words(seeds)}"


def _budget(config: dict[str, Any]) -> str:
    budget = f"{config['steps']:,} {'episodes' if config.get('episodes') else 'steps'}"
    if seconds := config.get("stop.seconds"):
        budget = f"{seconds:g} seconds" if config["steps"] >= 10**9 else f"{budget} or {seconds:g} seconds"
    if (target := config.get("stop.target")) is not None:
        budget += f", or until a score of {target:g}"
    return budget


def _score(run: Run) -> str:
    config, metric = run.config, run.summary.get("metric", "return")
    is_auc = config["objective"] == "auc" or (config["objective"] == "auto" and config.get("runs"))
    if not family_of_kind(config.get("agent.kind")).plays_episodes:
        when = "averaged over training" if is_auc else "at the end of training"
        return f"the {metric_in_words(metric)} {when}, over {config['runs']:,} repetition{'s' * (config['runs'] > 1)}"
    actions = "without" if config["eval.deterministic"] else "with"
    tuned = " (settings were ranked by its average over training)" if is_auc else ""
    return f"the last policy's mean {metric} in {config['eval.episodes']} episodes {actions} exploration{tuned}"


def _tried(runs: list[Run]) -> tuple[dict[str, list[Any]], int]:
    """The values of each key that varied, and the number of settings."""
    keys = list(keys_that_differ([run.config for run in runs], ["code.*", "agent.digest", "eval.mode"]))
    fused = [read_settings(run.path) for run in runs]
    keys += [key for columns in fused for key in columns if key not in keys]
    settings = set()
    tried: dict[str, list[Any]] = defaultdict(list)
    for run, columns in zip(runs, fused, strict=True):
        size = max(map(len, columns.values()), default=1)
        own = {key: columns.get(key, [run.config.get(key)] * size) for key in keys}
        settings |= set(zip(*(map(short, column) for column in own.values()), strict=True))
        for key, column in own.items():
            tried[key] += column
    return {key: values for key, values in tried.items() if len(set(map(short, values))) > 1}, max(1, len(settings))


def _agent_sentences(name: str, runs: list[Run]) -> Iterator[str]:
    tuning = [run for run in runs if run.stage != CONFIRMED and not run.is_rerun]
    confirmed = [run for run in runs if run.stage == CONFIRMED]
    tried, count = _tried(tuning) if tuning else ({}, 0)
    if tried:
        ranges = "; ".join(f"{key.removeprefix('agent.')}: {_values_in_words(values)}" for key, values in tried.items())
        how = _listed(_SEARCHES[run.search] for run in tuning)
        yield f"{name} was run with {count:,} settings, {how} ({ranges}), on {_seeds(tuning)}."
    elif tuning:
        yield f"{name} was run with one setting, on {_seeds(tuning)}."
    if confirmed:
        values = [
            f"{key.removeprefix('agent.')}={_values_in_words(run.config.get(key) for run in confirmed)}"
            for key in tried
        ]
        best = f"Its best, {', '.join(values)}," if values else "It"
        yield f"{best} was run again on the fresh {_seeds(confirmed)}."


def _task_sentences(task: str, runs: list[Run]) -> Iterator[str]:
    agents = defaultdict(list)
    for run in runs:
        agents[run.config.get("label") or run.agent_name].append(run)
    budgets = {name: _listed(_budget(run.config) for run in own) for name, own in agents.items()}
    budget = _listed(f"{budget} for {name}" for name, budget in budgets.items())
    if len(set(budgets.values())) == 1:
        budget = _listed(budgets.values())
    scores = _listed(_score(run) for run in [run for run in runs if "metric" in run.summary] or runs)
    yield f"On {task}, a run's budget was {budget}, and its score is {scores}."
    for name, own in agents.items():
        yield from _agent_sentences(name, own)


def _shared_sentences(runs: list[Run]) -> Iterator[str]:
    if shares := sorted({share for run in runs for share in run.pauses}):
        yield (
            f"Poor settings were stopped by successive halving at {_listed(f'{share:.0%}' for share in shares)} "
            "of the budget, among those of one agent on one task."
        )
    if any(run.stage == CONFIRMED for run in runs):
        yield "Results are from the fresh seeds, which had no part in tuning."
    elif any(run.stage == TUNING or run.search for run in runs):
        yield "The same seeds chose the best settings and scored them, which flatters those settings."
    yield f"The interval of a mean over three or more seeds is {statistics.STUDENT}."
    if any(run.config.get("runs") for run in runs):
        yield "Prediction's ± is one standard error: over seeds, or with one seed over its repetitions."
    if len({run.task for run in runs}) > 1:
        yield f"An aggregate over tasks has a {statistics.BOOTSTRAP}."
    versions = [f"{package} {version}" for run in runs for package, version in run.summary.get("versions", {}).items()]
    if versions:
        yield f"The software was {_listed(versions)}."


def methods_paragraph(runs: list[Run]) -> str:
    tasks = defaultdict(list)
    for run in runs:
        tasks[run.task].append(run)
    sentences = [sentence for task, own in sorted(tasks.items()) for sentence in _task_sentences(task, own)]
    return " ".join([*sentences, *_shared_sentences(runs)]) if runs else ""
