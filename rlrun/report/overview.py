"""A line for each run and sweep. It reads little of each, so that thousands list quickly."""

import csv
import math
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlrun.analysis.runs import short
from rlrun.config.tree import flatten, overlap
from rlrun.core.errors import InputError
from rlrun.core.files import read_json
from rlrun.core.results import COMPLETE, CONFIG, CONFIRMED, PRUNED, SWEEP_PLAN
from rlrun.core.terminal import pasteable
from rlrun.report.finding import jobs_of, runs_and_sweeps
from rlrun.run.claiming import has_writer
from rlrun.run.folder import RunFolder

COLUMNS = ("folder", "label", "status", "score", "age", "what")
_MOST_WORDS = 8
_LONGEST_VALUE = 40
_UNTOLD = ("label", "import_path", "env_set")


@dataclass
class _Line:
    status: str
    words: list[str]
    score: str = "-"
    config: dict[str, Any] = field(default_factory=dict)


def _objective(config: dict[str, Any]) -> str:
    chosen = str(config.get("objective", "auto"))
    if chosen != "auto":
        return chosen
    return "auc" if config.get("runs") else "final"


def _score(metric: object, objective: str, value: float) -> str:
    return f"{metric} auc {value:.4g}" if objective == "auc" else f"{metric} {value:.4g}"


def _run_line(folder: RunFolder) -> _Line:
    """Its score is what a sweep would rank it by, or while it is unfinished its last evaluation."""
    summary = folder.summary()
    config = flatten(folder.shown_config())
    choices = folder.choices()
    words = [f"{group}={choices.get(group, config.get(f'{group}.kind'))}" for group in ("agent", "env")]
    if config.get("env.id"):
        words.append(f"env.id={config['env.id']}")
    line = _Line(folder.status(summary), words, config=config)
    metric = summary.get("metric")
    objective = _objective(config)
    latest = summary.get("metrics", {}).get(f"{metric}_mean")
    if summary.get(objective) is not None:
        line.score = _score(metric, objective, summary[objective])
    elif latest is not None and line.status != PRUNED:
        line.score = _score(metric, "final", latest)
    return line


def _sweep_status(path: Path, counts: Counter[str]) -> str:
    if counts["running"] or has_writer(path):
        return "running"
    unfinished = counts.keys() - {*COMPLETE, PRUNED}
    if not unfinished:
        return "finished"
    if unfinished == {"failed"}:
        return "failed"
    return "killed" if "killed" in unfinished else "interrupted"


def _best_score(results: Path, keys: list[str], objective: str, summaries: list[dict[str, Any]]) -> str:
    """The best mean over seeds, among the settings that finished on all of them."""
    measures = {(summary["metric"], summary["maximize"]) for summary in summaries if summary.get("status") in COMPLETE}
    has_several_tasks = any(overlap(key, group) for key in keys for group in ("env", "eval.env", "experiment"))
    if len(measures) != 1 or has_several_tasks or not results.is_file():
        return "-"
    metric, maximize = measures.pop()
    scores = defaultdict(list)
    with results.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            setting = tuple(row[key] for key in keys if key != "seed")
            has_score = row["status"] == "finished" and row[objective]
            scores[setting].append(float(row[objective]) if has_score else math.nan)
    means = sorted(filter(math.isfinite, map(statistics.fmean, scores.values())), reverse=maximize)
    return f"best {_score(metric, objective, means[0])}" if means else "-"


def _sweep_line(path: Path) -> _Line:
    plan = read_json(path / SWEEP_PLAN)
    keys = plan.get("keys", [])
    jobs = [RunFolder(path / name) for name in [*jobs_of(plan), *plan.get(CONFIRMED, [])]]
    summaries = [job.summary() for job in jobs]
    counts = Counter(map(RunFolder.status, jobs, summaries))
    done = sum(counts[status] for status in (*COMPLETE, PRUNED))
    line = _Line(_sweep_status(path, counts), [])
    first = next(filter(RunFolder.exists, jobs), None)
    if first:
        config = flatten(first.shown_config())
        line.words = [f"{group}={name}" for group, name in first.choices().items() if group not in (*keys, "buffer")]
        if "label" not in keys:
            line.config["label"] = config.get("label")
        if line.status != "running":
            results = "confirmed.csv" if plan.get(CONFIRMED) else "results.csv"
            line.score = _best_score(path / results, keys, _objective(config), summaries)
    line.words.append(f"sweep over {', '.join(keys) or 'nothing'}: {done} of {len(jobs)} jobs done")
    return line


def _line(path: Path) -> _Line:
    folder = RunFolder(path)
    try:
        return _run_line(folder) if folder.exists() else _sweep_line(path)
    except (InputError, AttributeError, KeyError, TypeError, ValueError) as error:
        return _Line("unreadable", [str(error)])


def _name_differences(peers: list[_Line]) -> None:
    """A key that an older run lacks is no difference."""
    values = defaultdict(set)
    for peer in peers:
        for key, value in peer.config.items():
            values[key].add(repr(value))
    keys = [key for key in values if len(values[key]) > 1 and not key.startswith(_UNTOLD)]
    for peer in peers:
        words = [f"{key}={short(peer.config[key])[:_LONGEST_VALUE]}" for key in keys if key in peer.config]
        peer.words += words[:_MOST_WORDS]
        if len(words) > _MOST_WORDS:
            peer.words.append("…")


def _changed(path: Path) -> float:
    files = [path / name for name in (CONFIG, SWEEP_PLAN, "summary.json", "results.csv")]
    return max(file.stat().st_mtime for file in files if file.exists())


def _age(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{math.floor(seconds / size)} {unit}"
    return f"{max(0, math.floor(seconds))} s"


def _printable(text: object) -> str:
    return "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in str(text))


def overview(paths: Sequence[Path]) -> list[list[str]]:
    """The newest come last. A run's values are named where they differ among runs of its agent and env."""
    found = {folder.resolve(): folder for path in paths for folder in runs_and_sweeps(path)}
    changed = {path: _changed(path) for path in found.values()}
    lines = {path: _line(path) for path in sorted(changed, key=changed.__getitem__)}
    alike = defaultdict(list)
    for line in lines.values():
        alike[tuple(line.words)].append(line)
    for peers in alike.values():
        _name_differences(peers)
    rows = []
    for path, line in lines.items():
        age = _age(time.time() - changed[path])
        cells = (pasteable(path), line.config.get("label") or "-", line.status, line.score, age, " ".join(line.words))
        rows.append(list(map(_printable, cells)))
    return rows
