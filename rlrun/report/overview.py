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
from rlrun.core.results import COMPLETE, CONFIG, SWEEP_PLAN
from rlrun.core.terminal import pasteable
from rlrun.report.finding import jobs_of, runs_and_sweeps
from rlrun.run.claiming import has_writer
from rlrun.run.folder import RunFolder

COLUMNS = ("folder", "label", "status", "score", "age", "what")
_MOST_WORDS, _LONGEST_VALUE = 8, 40
_UNTOLD = ("label", "import_path", "env_set")


@dataclass
class _Line:
    path: Path
    status: str = "unreadable"
    score: str = "-"
    words: list[str] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)
    changed: float = 0.0


def _objective(config: dict[str, Any]) -> str:
    chosen = config.get("objective", "auto")
    return str(chosen if chosen != "auto" else "auc" if config.get("runs") else "final")


def _score_name(metric: object, objective: str) -> str:
    return f"{metric} auc" if objective == "auc" else str(metric)


def _score(summary: dict[str, Any], config: dict[str, Any]) -> str:
    """What a sweep would rank it by, or while it is unfinished its last evaluation."""
    metric, objective = summary.get("metric"), _objective(config)
    if summary.get(objective) is not None:
        return f"{_score_name(metric, objective)} {summary[objective]:.4g}"
    latest = summary.get("metrics", {}).get(f"{metric}_mean")
    return "-" if latest is None else f"{metric} {latest:.4g}"


def _describe_run(line: _Line) -> None:
    folder = RunFolder(line.path)
    summary, line.config, choices = folder.summary(), flatten(folder.shown_config()), folder.choices()
    line.words = [f"{group}={choices.get(group, line.config.get(f'{group}.kind'))}" for group in ("agent", "env")]
    line.words += [f"env.id={name}" for name in [line.config.pop("env.id", None)] if name]
    line.status, line.score = folder.status(summary), _score(summary, line.config)


def _describe_sweep(line: _Line) -> None:
    plan = read_json(line.path / SWEEP_PLAN)
    jobs = [(folder, folder.summary()) for folder in (RunFolder(line.path / name) for name in jobs_of(plan))]
    counts = Counter(folder.status(summary) for folder, summary in jobs)
    done, first = sum(counts[status] for status in COMPLETE), next((job for job, _ in jobs if job.exists()), None)
    unfinished = "killed" if counts["killed"] else "failed" if counts["failed"] + done == len(jobs) else "interrupted"
    is_running = has_writer(line.path) or counts["running"]
    line.status = "running" if is_running else "finished" if done == len(jobs) else unfinished
    config, keys = flatten(first.shown_config()) if first else {}, plan.get("keys", [])
    fixed = [
        f"{group}={name}"
        for group, name in (first.choices() if first else {}).items()
        if group not in (*keys, "buffer")
    ]
    line.words = [*fixed, f"sweep over {', '.join(keys) or 'nothing'}: {done} of {len(jobs)} jobs done"]
    line.config = {} if "label" in keys else {"label": config.get("label")}
    measures = {(summary["metric"], summary["maximize"]) for _, summary in jobs if summary.get("status") in COMPLETE}
    # Scores on different tasks cannot be compared.
    has_one_task = not any(overlap(key, group) for key in keys for group in ("env", "eval.env", "experiment"))
    if len(measures) == 1 and has_one_task and not is_running and (line.path / "results.csv").is_file():
        (metric, maximize), objective = measures.pop(), _objective(config)
        if means := _setting_means(line.path / "results.csv", keys, objective):
            line.score = f"best {_score_name(metric, objective)} {(max if maximize else min)(means):.4g}"


def _setting_means(results: Path, keys: list[str], objective: str) -> list[float]:
    """Over seeds, of each setting that finished on all of them."""
    scores = defaultdict(list)
    with results.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            score = float(row[objective] or math.nan) if row["status"] == "finished" else math.nan
            scores[tuple(row[key] for key in keys if key != "seed")].append(score)
    return [mean for mean in map(statistics.fmean, scores.values()) if math.isfinite(mean)]


def _line(path: Path) -> _Line:
    line = _Line(path)
    files = [path / name for name in (CONFIG, SWEEP_PLAN, "summary.json", "results.csv")]
    line.changed = max(file.stat().st_mtime for file in files if file.exists())
    try:
        (_describe_run if RunFolder(path).exists() else _describe_sweep)(line)
    except (InputError, AttributeError, KeyError, TypeError, ValueError) as error:
        line.status, line.words, line.config = "unreadable", [str(error)], {}
    return line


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
    lines, alike = sorted(map(_line, found.values()), key=lambda line: line.changed), dict[str, list[_Line]]()
    for line in lines:
        alike.setdefault(repr(line.words), []).append(line)
    for peers in alike.values():
        # A key that an older run lacks is no difference.
        unlike = {
            key: [peer.config[key] for peer in peers if key in peer.config]
            for key in dict.fromkeys(key for peer in peers for key in peer.config)
        }
        keys = [
            key for key, values in unlike.items() if not key.startswith(_UNTOLD) and len(set(map(repr, values))) > 1
        ]
        for peer in peers:
            words = [f"{key}={short(peer.config[key])[:_LONGEST_VALUE]}" for key in keys if key in peer.config]
            peer.words = peer.words + words[:_MOST_WORDS] + (["…"] if len(words) > _MOST_WORDS else [])
    now = time.time()
    cells = (
        (
            pasteable(line.path),
            line.config.get("label") or "-",
            line.status,
            line.score,
            _age(now - line.changed),
            " ".join(line.words),
        )
        for line in lines
    )
    return [list(map(_printable, row)) for row in cells]
