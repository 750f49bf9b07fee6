"""What a sweep ends with: results.csv, its tables and figures, and its exit status."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rlrun.compose.interpolation import interpolations
from rlrun.compose.overrides import can_be_typed, in_words, value_text
from rlrun.config.tree import escaped
from rlrun.core.caller import tell_caller
from rlrun.core.errors import warn
from rlrun.core.files import write_csv
from rlrun.core.results import COMPLETE, CONFIRMED, PRUNED, SCORES
from rlrun.core.secrets import public_values
from rlrun.core.terminal import pasteable, plus_minus, print_table
from rlrun.core.yaml_files import write_yaml
from rlrun.registry import FAMILIES, family_of_kind
from rlrun.report.finding import find_runs
from rlrun.run.record import changed_modules
from rlrun.run.scores import read_scores
from rlrun.run.signals import StopRequest
from rlrun.sweep.job_warnings import show_warnings
from rlrun.sweep.plan import Job, Plan, folder_of
from rlrun.sweep.ranking import Standing, all_standings, leaders, standings

_OVER = (*COMPLETE, PRUNED)


def _csv_value(value: Any) -> Any:
    is_number = type(value) in (int, float) and not math.isnan(value)
    return value if is_number or isinstance(value, str) else value_text(value)


def _write_results(path: Path, keys: list[str], jobs: Iterable[Job]) -> Counter[str]:
    """A row for each point. Gives the number of points with each status."""
    counts = Counter[str]()

    def rows() -> Iterator[dict[str, Any]]:
        for job in jobs:
            folder = folder_of(path.parent, job)
            columns = {name: values.tolist() for name, values in read_scores(folder, job.size).items()}
            counts.update(columns["status"])
            for index, status in enumerate(columns["status"]):
                labels = {key: _csv_value(value) for key, value in job.labels(index).items()}
                scores = {name: values[index] for name, values in columns.items()}
                traceback = f"{job.name}/{folder.traceback.name}" if status == "failed" else ""
                yield labels | scores | {"folder": job.name, "traceback": traceback}

    write_csv(path, rows(), [*keys, "status", *SCORES, "folder", "traceback"])
    return counts


def _lone_command(plan: Plan, standing: Standing) -> str | None:
    """The overrides that give this setting alone, unless they might now mean something else."""
    job = standing.job
    sources = plan.sources
    edits = job.case.edits_at(job.values(standing.index))
    read = interpolations([job.case.template.values, [edit.value for edit in edits]])
    if re.search(r"hydra[:.](job|sweep|overrides|mode)", read):
        return None
    if plan.inputs or sources.stored or plan.rerun_of or plan.has_secrets:
        return None
    if not all(can_be_typed(edit.value) for edit in edits):
        return None
    words = [*job.case.overrides, *(edit.line for edit in edits)]
    words += [f"{key}={value_text(escaped(value))}" for key, value in plan.changes.items()]
    words += [line for line in plan.arguments if line.lstrip("+").startswith(("hydra.searchpath", "hydra.job."))]
    if job.case.template.hydra.get("mode") or any(word.lstrip("+").startswith("experiment=") for word in words):
        words.append("hydra.mode=RUN")
    flags = f" --config-dir {pasteable(Path(sources.config_dir))}" if sources.config_dir else ""
    flags += f" --config-name {shlex.quote(sources.config_name)}" if sources.config_name else ""
    return f"rlrun{flags} {shlex.join(words)}"


def _rerun_command(sweep: Path, plan: Plan, standing: Standing) -> str:
    job = standing.job
    chosen = in_words({key: values[standing.index] for key, values in job.settings.items()})
    return _lone_command(plan, standing) or f"rlrun rerun {pasteable(sweep / job.name)} {chosen}".rstrip()


def _print_leaders(sweep: Path, plan: Plan, tables: dict[str, list[Standing]], note: str = "") -> None:
    for title, table in tables.items():
        keys = [key for key in plan.keys if any(key in standing.labels for standing in table)]
        print(f"\nBest settings on {title}{note}")
        header = [*keys, "mean ± stderr", "seeds"]
        if any(standing.planned_seeds > 1 for standing in table):
            header.append("each seed")
        print_table(header, [_row(standing, keys)[: len(header)] for standing in table])
        if any(standing.planned_seeds == 1 and math.isfinite(standing.stderr) for standing in table):
            print("With one seed, the standard error is over that seed's evaluation episodes or repetitions.")
        if any(0 < standing.seeds < standing.planned_seeds for standing in table):
            print("A setting that lost seeds is ranked below all that did not. Its mean is that of the rest.")
        if table[0].seeds:
            print(f"Rerun the best: {_rerun_command(sweep, plan, table[0])}")


def _row(standing: Standing, keys: list[str]) -> list[str]:
    labels = [_cell(standing.labels[key]) if key in standing.labels else "-" for key in keys]
    count = str(standing.seeds)
    if standing.seeds < standing.planned_seeds:
        count += f" of {standing.planned_seeds}"
    each_seed = ", ".join(plus_minus(score, None) for score in standing.scores)
    return [*labels, plus_minus(standing.mean, standing.stderr), count, each_seed]


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else value_text(value)


def _draw_figures(sweep: Path, plan: Plan) -> None:
    agents = [case.template.values["agent"] for case in plan.cases]
    for family in FAMILIES.values():
        own = [agent for agent in agents if family_of_kind(agent.get("kind")) is family]
        if any({"agent", f"agent.{name}"}.intersection(plan.keys) for agent in own for name in family.fusable(agent)):
            runs = [run for run in find_runs([sweep]) if run.stage != CONFIRMED]
            family.draw_sweep(sweep, [run for run in runs if family_of_kind(run.config.get("agent.kind")) is family])


def _write_best_trial(sweep: Path, ranked: list[Standing]) -> None:
    """There is none unless some trial finished, and all that did can be compared."""
    complete = [standing for standing in ranked if standing.seeds == standing.planned_seeds]
    if len({(standing.task, standing.score_name) for standing in complete}) == 1:
        best = max(complete, key=lambda standing: standing.merit)
        found = {"name": "optuna", "best_params": public_values(best.job.case.labels), "best_value": best.mean}
        write_yaml(sweep / "optimization_results.yaml", found)


def _print_tables(sweep: Path, plan: Plan, reruns: list[Job]) -> None:
    confirmed = list(all_standings(sweep, plan.confirming_groups()))
    _print_leaders(sweep, plan, leaders(confirmed), ", confirmed on fresh seeds")
    # The setting that won at first. Choosing again among fresh scores would bring the bias back.
    winners = [entry for job in reruns for entry in standings(sweep, [job])[:1]]
    _print_leaders(sweep, plan, leaders(winners), ", rerun on fresh trajectories")
    rerun_cases = {id(job.case) for job in reruns}
    others = (group for group in plan.seed_groups() if id(group[0].case) not in rerun_cases)
    note = ", in tuning, which flatters the winners" if confirmed else ""
    _print_leaders(sweep, plan, leaders(all_standings(sweep, others)), note)


def conclude(sweep: Path, plan: Plan, reruns: list[Job], stop: StopRequest) -> int:
    counts = _write_results(sweep / "results.csv", plan.keys, plan.jobs())
    statuses = set(counts)
    confirming = plan.confirming_jobs()
    for name, again in (("rerun.csv", reruns), ("confirmed.csv", confirming)):
        if again:
            statuses |= set(_write_results(sweep / name, list(dict.fromkeys([*plan.keys, "seed"])), again))
    if plan.searched or plan.suggested:
        _write_best_trial(sweep, list(all_standings(sweep, plan.seed_groups())))
    if not stop.signal:
        _print_tables(sweep, plan, reruns)
        _draw_figures(sweep, plan)
    jobs = [*plan.jobs(), *reruns, *confirming]
    show_warnings(sweep, jobs)
    if changed := changed_modules(sweep / job.name for job in jobs):
        warn(f"Your code changed during this sweep: {', '.join(changed)}. Each job's record/ has what it ran.")
    print(f"\nPoints: {', '.join(f'{count:,} {status}' for status, count in counts.items())}")
    if plan.is_comparison and not stop.signal:
        from rlrun.report.page import Options, write_report

        print(f"Report: {pasteable(write_report([sweep], Options()))}")
    print(f"Folder: {pasteable(sweep)}")
    tell_caller(folder=str(sweep.absolute()))
    if statuses <= set(_OVER) and not stop.signal:
        return 0
    summaries = (folder_of(sweep, job).summary() for job in jobs)
    if stop.signal or any(one.get("status") not in _OVER and one.get("resumable", True) for one in summaries):
        print(f"Continue with: rlrun resume {pasteable(sweep)}")
    return stop.exit_status or 1
