"""`rlrun match`."""

import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.cli.evaluate import config_to_evaluate
from rlrun.cli.usage import COMMANDS
from rlrun.compose.composer import Composer
from rlrun.compose.library import Sources
from rlrun.compose.overrides import Assignment, as_edits, read_assignment, read_assignments
from rlrun.compose.template import typed_values
from rlrun.config.run import RunConfig
from rlrun.config.schema import FilePath, Schema, as_player, names_run, parse
from rlrun.core import plotting
from rlrun.core.errors import InputError, first_of
from rlrun.core.files import write_csv
from rlrun.core.imports import extend_import_path
from rlrun.core.machine import thread_count
from rlrun.core.terminal import pasteable, print_table
from rlrun.families.episodic import for_evaluation
from rlrun.registry import running
from rlrun.run.claiming import new_folder
from rlrun.run.folder import RunFolder
from rlrun.teams.config import Partition
from rlrun.teams.envs.catalogue import make_team_env
from rlrun.teams.groups import as_listed, as_one, by_name
from rlrun.teams.limits import refuse_unfit_players
from rlrun.teams.rivals.sides import find_sides
from rlrun.teams.rivals.stored import OtherRun, OtherRuns, open_run
from rlrun.teams.roster import Roster

_EPISODES = read_assignment("eval.episodes=100")
_WITHOUT_EFFECT = ("eval.opponents", "eval.metric", "eval.maximize", "eval.every", "eval.mode", "eval.pace")


class Options(Schema):
    checkpoint: str = "latest"
    sides: Partition = "auto"
    out: FilePath | None = None


def _config(first: RunConfig | None, path: Path, assignments: list[Assignment]) -> RunConfig:
    """The first run's, or without a run the one that the overrides compose."""
    if key := first_of(one.key for one in assignments if one.key.startswith((*_WITHOUT_EFFECT, "agent", "buffer"))):
        raise InputError(f"{key} has no effect on a match.")
    if first:
        return config_to_evaluate(first, RunFolder(path), as_edits([_EPISODES, *assignments], "match"), True)
    if not any(one.key == "env" for one in assignments):
        raise InputError("No player is a run, so name the env, as in env=pettingzoo env.id=ID.")
    return Composer(Sources()).point([read_assignment("agent=ippo"), _EPISODES, *assignments]).config()


def _roster(config: RunConfig, first: OtherRun | None, listed: Any) -> Roster:
    like = first.roster.team if first else None
    with closing(make_team_env(config.eval_env, 1, config.eval_seed, "evaluation", like=like)) as env:
        team = env.team
    if isinstance(listed, dict):
        sides = as_listed(listed, team, "sides")
    elif first and len(first.roster.sides) > 1:
        sides = first.roster.for_team(team).sides
    else:
        sides = find_sides(config.eval_env, by_name(team), team)
    if len(sides) < 2:
        raise InputError(
            "This env has no rivals. To pair runs as partners, name the sides: sides={NAME:[AGENTS],NAME:[AGENTS]}."
        )
    return Roster(team, as_one(team), sides, {})


def _print(rows: list[dict[str, Any]]) -> None:
    header = [
        "player",
        "opponent",
        "side",
        "return",
        "95% interval",
        *["wins", "draws", "losses"] * ("wins" in rows[0]),
    ]
    shown = [
        row | {"return": f"{row['return']:.4g}", "95% interval": f"{row['low']:.4g} to {row['high']:.4g}"}
        for row in rows
    ]
    print_table(header, [[str(row[key]) for key in header] for row in shown])


def run(arguments: list[str]) -> int:
    typed = [one for one in arguments if "=" not in one or Path(one).exists()]
    assignments = read_assignments(one for one in arguments if one not in typed)
    if len(typed) < 2:
        raise InputError(f"Two players or more are needed: {COMMANDS['match'].synopsis}")
    own = [one for one in assignments if one.key.split(".")[0] in Options.model_fields]
    options = parse(Options, typed_values(as_edits(own, "match"), Path.cwd()))
    players = list(map(as_player, typed))
    stored = {one: open_run(one, options.checkpoint) for one in players if names_run(one)}
    path, (first, _) = next(iter(stored.items()), ("", (None, None)))
    config = for_evaluation(_config(first, Path(path), [one for one in assignments if one not in own]), None)
    runs = OtherRuns([])
    for player, (trained, state) in stored.items():
        runs[player] = OtherRun.of(trained, state)
        if any(one.key == "eval.deterministic" for one in assignments):
            runs[player] = replace(runs[player], deterministic=config.eval.deterministic)
        extend_import_path(trained.import_path)
    extend_import_path([str(Path.cwd())])
    with running(config):
        roster = _roster(config, runs.get(path), options.sides)
        from rlrun.teams.framework import use_threads
        from rlrun.teams.rivals.tournament import COLUMNS, Tournament, draw

        use_threads(thread_count(config.threads))
        tournament = Tournament(config, roster, runs, dict(zip(players, typed, strict=True)))
        pairings = tournament.pairings(players)
        refuse_unfit_players([one for lineups in pairings.values() for one in lineups.values()], roster.team, runs)
        rows = list(tournament.rows(pairings))
    print(f"{config.eval.episodes:,} episodes on each side, with eval.seed={config.eval_seed}:")
    _print(rows)
    out = Path(options.out or new_folder(Path("outputs/matches", time.strftime("%Y-%m-%d_%H-%M-%S")), unique=True))
    out.mkdir(parents=True, exist_ok=True)
    write_csv(out / "match.csv", rows, [name for name in COLUMNS if name in rows[0]])
    with plotting.styled():
        figure = draw(rows)
        plotting.save_figure(figure, out / "match.png")
        plotting.save_figure(figure, out / "match.pdf")
    print(f"Table and figure: {pasteable(out)}")
    return 0
