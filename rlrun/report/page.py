"""report.html, with each of its figures and tables also as a file."""

import base64
import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from rlrun.analysis.parts import Picture, Section, Table
from rlrun.analysis.runs import Run
from rlrun.core import plotting
from rlrun.core.files import write_csv, write_text
from rlrun.core.version import __version__
from rlrun.families.registry import family_of_kind
from rlrun.report.finding import find_runs

_FILES = "report"


def _sections(runs: list[Run]) -> list[Section]:
    by_task: dict[tuple[str, str, str], list[Run]] = {}
    for run in (run for run in runs if run.config):
        family = family_of_kind(run.config.get("agent.kind"))
        # Agents that play episodes are compared whoever trained them, if they report the same metric.
        metric = run.summary.get("metric", run.config.get("eval.metric") or "return") if family.plays_episodes else ""
        metric += ", least first" * (run.config.get("eval.maximize") is False and family.plays_episodes)
        by_task.setdefault((run.task, metric, "" if metric else family.name), []).append(run)
    sections = [
        family_of_kind(members[0].config.get("agent.kind")).report(task, members)
        for (task, *_), members in sorted(by_task.items())
    ]
    rows = [
        {
            "run": run.name,
            "status": run.status,
            "task": run.task,
            "setting": run.label,
            "seed": run.config.get("seed"),
            "steps": run.summary.get("steps"),
            "note": run.note,
        }
        for run in sorted(runs, key=lambda run: run.status == "finished")
    ]
    return [
        *sections,
        Section("All runs", [Table("runs", "Every run that was found; any that did not finish come first.", rows)]),
    ]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "–" if math.isnan(value) else f"{value:.4g}"
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _write_part(part: Table | Picture, stem: Path) -> dict[str, Any]:
    shown: dict[str, Any] = {"caption": part.caption, "file": f"{_FILES}/{stem.name}"}
    if isinstance(part, Table):
        write_csv(stem.with_suffix(".csv"), part.rows, part.columns)
        return shown | {"columns": part.columns, "rows": part.rows}
    plotting.save_figure(part.figure, stem.with_suffix(".png"))
    # The layout is settled, and is most of the cost of drawing.
    part.figure.set_layout_engine("none")
    plotting.save_figure(part.figure, stem.with_suffix(".pdf"))
    image = base64.b64encode(stem.with_suffix(".png").read_bytes()).decode()
    return shown | {"image": image, "width": round(110 * part.figure.get_figwidth())}


def _remove_stale(report: Path, page: str, kinds: set[str]) -> None:
    """What an earlier report made and this one does not link. The user's own files stay."""
    linked_before = report.read_text(encoding="utf-8", errors="replace") if report.is_file() else ""
    ours = re.compile(rf"\d\d+-[a-z0-9-]*-({'|'.join(kinds)})\.(png|pdf|csv)")
    for path in (report.parent / _FILES).iterdir():
        link = f'href="{_FILES}/{path.name}"'
        if link not in page and (link in linked_before or ours.fullmatch(path.name)):
            path.unlink()


def write_report(paths: Sequence[Path]) -> Path:
    runs, files = find_runs(paths), paths[0] / _FILES
    files.mkdir(exist_ok=True)
    sections, kinds = [], set()
    with plotting.styled():
        for number, section in enumerate(_sections(runs), 1):
            slug = re.sub(r"[^a-z0-9]+", "-", section.title.lower()).strip("-")[:40]
            parts = [_write_part(part, files / f"{number:02d}-{slug}-{part.name}") for part in section.parts]
            kinds |= {part.name for part in section.parts}
            sections.append({"title": section.title, "parts": parts})
    environment = jinja2.Environment(loader=jinja2.PackageLoader("rlrun.report", ""), autoescape=True)
    environment.filters["cell"] = _cell
    statuses = Counter(run.status for run in runs)
    page = environment.get_template("page.html.jinja").render(sections=sections, statuses=statuses, version=__version__)
    _remove_stale(paths[0] / "report.html", page, kinds)
    write_text(paths[0] / "report.html", page)
    return paths[0] / "report.html"
