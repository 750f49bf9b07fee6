"""report.html, with each of its figures and tables also as a file."""

import base64
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import jinja2
from pydantic import Field, model_validator

from rlrun.analysis.across_tasks import across_tasks
from rlrun.analysis.parts import Picture, ReportStyle, Section, Table
from rlrun.analysis.runs import TUNING, Run
from rlrun.config.schema import Count, Real, Schema
from rlrun.core import plotting
from rlrun.core.errors import InputError, suggest
from rlrun.core.files import write_csv, write_text
from rlrun.core.results import CONFIRMED, PRUNED
from rlrun.core.stats import metric_names
from rlrun.core.version import __version__
from rlrun.registry import family_of_kind
from rlrun.report import latex
from rlrun.report.finding import find_runs
from rlrun.report.methods import methods_paragraph

_FILES = "report"
_OF_RESULTS_ONLY = ("curves-by-second", "training", "improvement", "values")
_Inches = Annotated[Real, Field(ge=2, le=40)]


class Options(Schema):
    metric: str | None = None
    smooth: Count = 1
    width: _Inches | None = None
    height: _Inches | None = None

    @model_validator(mode="after")
    def _window_has_a_middle(self) -> Self:
        if self.smooth % 2 == 0:
            raise ValueError(f"smooth={self.smooth} should be odd, so that each point is the middle of its window")
        return self


def _refuse_unknown_metric(metric: str | None, runs: list[Run]) -> None:
    played = [run for run in runs if family_of_kind(run.config.get("agent.kind")).plays_episodes]
    known = {name for run in played for row in run.rows[-1:] for name in metric_names(row)}
    known |= {run.summary["metric"] for run in runs if "metric" in run.summary}
    if metric not in (None, *known):
        raise InputError(f"No run here can be compared by metric={metric}. {suggest(str(metric), known)}")


def _task_sections(runs: list[Run], title: str, look: ReportStyle) -> list[list[Section]]:
    """A list for each kind of score. `title` has a place for the task's."""
    by_task: dict[tuple[str, str, str], list[Run]] = {}
    for run in runs:
        family = family_of_kind(run.config.get("agent.kind"))
        key = (run.task, "", family.name)
        if family.plays_episodes:
            # Such agents are compared whoever trained them, if they report the same metric.
            metric = run.summary.get("metric", run.config.get("eval.metric") or "return")
            key = (run.task, f"{metric}, least first" if run.config.get("eval.maximize") is False else metric, "")
        by_task.setdefault(key, []).append(run)
    by_kind: dict[str, list[Section]] = {}
    for (task, _, kind), members in sorted(by_task.items()):
        family = family_of_kind(members[0].config.get("agent.kind"))
        section = family.report(title.format(task), members, look)
        if any(run.stage == CONFIRMED for run in members):
            section.parts.sort(key=lambda part: part.name not in ("scores", "best"))
            _preface(section, "Each tuned agent's best setting, on fresh seeds.")
        by_kind.setdefault(kind, []).append(section)
    return list(by_kind.values())


def _preface(section: Section, words: str) -> None:
    for part in section.parts:
        part.caption = f"{words} {part.caption}"


def _sections(runs: list[Run], look: ReportStyle) -> Iterator[Section]:
    """Where winners were confirmed, the runs that chose them stand apart, and come last."""
    for own in _task_sections([run for run in runs if run.stage != TUNING], "{}", look):
        yield from filter(None, [*own, across_tasks(own, look)])
    for own in _task_sections([run for run in runs if run.stage == TUNING], "Tuning on {}", look):
        for section in own:
            section.parts = [part for part in section.parts if part.name not in _OF_RESULTS_ONLY]
            _preface(section, "Tuning seeds, which flatter the winners.")
            yield section


def _all_runs(runs: list[Run]) -> Section:
    rows = []
    for run in sorted(runs, key=lambda run: run.status in ("finished", PRUNED)):
        row = {"run": run.name, "status": run.status, "task": run.task, "setting": run.label}
        rows.append(row | {"seed": run.config.get("seed"), "steps": run.summary.get("steps"), "note": run.note})
    return Section(
        "All runs", [Table("runs", "Every run that was found; any that failed or were stopped come first.", rows)]
    )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "–" if math.isnan(value) else f"{value:.4g}"
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]


def _write_part(part: Table | Picture, stem: Path, title: str) -> dict[str, Any]:
    shown: dict[str, Any] = {"caption": part.caption, "file": f"{_FILES}/{stem.name}"}
    table = part if isinstance(part, Table) else Table("", "", part.rows or plotting.points_of(part.figure))
    write_csv(stem.with_suffix(".csv"), [row | part.methods for row in table.rows], [*table.columns, *part.methods])
    if isinstance(part, Table):
        write_text(stem.with_suffix(".tex"), latex.table_source(part), durable=False)
        return shown | {"columns": part.columns, "rows": part.rows}
    plotting.set_title(part.figure, title)
    plotting.save_figure(part.figure, stem.with_suffix(".png"))
    # The layout is settled, and is most of the cost of drawing.
    part.figure.set_layout_engine("none")
    plotting.save_figure(part.figure, stem.with_suffix(".pdf"))
    image = base64.b64encode(stem.with_suffix(".png").read_bytes()).decode()
    return shown | {"image": image, "width": round(110 * part.figure.get_figwidth())}


def _write_section(section: Section, prefix: Path) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    for part in section.parts:
        name = _slug(part.name)
        if name in parts:
            name += f"-{len(parts)}"
        parts[name] = _write_part(part, Path(f"{prefix}-{_slug(section.title)}-{name}"), section.title)
    return {"title": section.title, "parts": list(parts.values())}


def _remove_stale(report: Path, page: str) -> None:
    """What the earlier report linked and this one does not. The user's own files stay."""
    earlier = report.read_text(encoding="utf-8", errors="replace") if report.is_file() else ""
    for path in (report.parent / _FILES).iterdir():
        link = f'href="{_FILES}/{path.name}"'
        if link in earlier and link not in page:
            path.unlink()


def write_report(paths: Sequence[Path], options: Options) -> Path:
    runs = find_runs(paths)
    _refuse_unknown_metric(options.metric, runs)
    readable = [run for run in runs if run.config]
    files = paths[0] / _FILES
    files.mkdir(exist_ok=True)
    with plotting.styled(options.width, options.height):
        sections = [*_sections(readable, ReportStyle(options.metric, options.smooth)), _all_runs(runs)]
        shown = [_write_section(section, files / f"{number:02d}") for number, section in enumerate(sections, 1)]
    methods = methods_paragraph(readable)
    write_text(files / "methods.txt", f"{methods}\n")
    write_text(files / "methods.tex", f"{latex.escaped(methods)}\n")
    write_text(files / "report.tex", latex.document(methods, shown[:-1]))
    environment = jinja2.Environment(loader=jinja2.PackageLoader("rlrun.report", ""), autoescape=True)
    environment.filters["cell"] = _cell
    statuses = Counter(run.status for run in runs)
    template = environment.get_template("page.html.jinja")
    page = template.render(sections=shown, methods=methods, statuses=statuses, version=__version__)
    report = paths[0] / "report.html"
    _remove_stale(report, page)
    write_text(report, page)
    return report
