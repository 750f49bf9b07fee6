"""The one path to a run's config: a template from the files, edits from the command line, then resolution.

A lone run, a sweep's point, a trial and a rerun differ only in where their template and their edits come from.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from rlrun.agents.config import AlgorithmConfig
from rlrun.compose.interpolation import ResolverCache, interpolations, resolved, traced_to_variables
from rlrun.compose.overrides import ALIASES, FILE_KEYS, Edit, in_words
from rlrun.compose.starting import with_networks_of
from rlrun.compose.tuning import PAIR, Tuning
from rlrun.config import variables
from rlrun.config.groups import Chosen, EnvConfig
from rlrun.config.run import RunConfig
from rlrun.config.schema import names_run
from rlrun.config.tree import at, differing_keys, escaped, flatten, merged, overlap, select, texts, updated
from rlrun.core.errors import InputError, MissingValueError
from rlrun.core.secrets import public_override, remember
from rlrun.registry import KINDS, completed_agent, parse_run, schema_of
from rlrun.run.origin import FOLDER, JOB, SEED, DependentValue, Origin
from rlrun.run.saved import starting_agent

BASE_AGENT = "base_agent"


@dataclass
class Template:
    """What the config files say for one choice of groups. Its interpolations are still open."""

    values: dict[str, Any]
    choices: dict[str, str]
    """The names of the agent, the env and the buffer."""
    hydra: dict[str, Any] = field(default_factory=dict)
    tuning: Tuning = field(default_factory=Tuning)
    copies: dict[str, str] = field(default_factory=dict)
    """For a stored run's config, its copy of each input file, by key."""
    import_folders: list[str] = field(default_factory=list)
    """Where workers, and later commands, find modules beside the user."""
    config_files: list[str] = field(default_factory=list)
    chosen_keys: list[str] = field(default_factory=list)
    """Those that the user's own files set."""
    has_stored_agent: bool = False


def override_dirname(hydra: dict[str, Any], lines: Sequence[str]) -> str:
    style = select(hydra, "job.config.override_dirname") or {}
    excluded = {ALIASES.get(key, key) for key in style.get("exclude_keys", [])}
    kept = sorted(public_override(line) for line in lines if line.partition("=")[0].lstrip("+~") not in excluded)
    return str(style.get("item_sep", ",")).join(kept).replace("=", style.get("kv_sep", "="))


class Point:
    """One run's config, ready to be resolved once its folder is known."""

    def __init__(
        self,
        template: Template,
        edits: Sequence[Edit],
        outside: ResolverCache,
        groups: Sequence[str] = (),
        job: Mapping[str, Any] | None = None,
    ) -> None:
        """`groups` are the overrides that chose the template; `job` is what a sweep adds to Hydra's node."""
        self._template = template
        self._edits = edits
        self._outside = outside
        self.overrides = [*groups, *(edit.line for edit in edits)]
        facts = {"overrides.task": list(map(public_override, self.overrides)), "runtime.output_dir": "", **(job or {})}
        facts.setdefault("job.override_dirname", override_dirname(template.hydra, self.overrides))
        self.hydra = updated(template.hydra, escaped(facts) | {"job.env_set": "${env_set}"})
        self.values = self._edited(template.values)
        self._adopted_keys: list[str] = []
        self._replaced_keys: list[str] = []
        self.off_task = template.tuning.off_task(self.at("env")) if template.tuning.env else []
        """The env's keys that differ from what the tuned pair was tuned on."""
        if self.left_out:
            self.values = self._edited(template.tuning.untuned)

    def _edited(self, values: dict[str, Any]) -> dict[str, Any]:
        changes = [(edit.key, edit.value) for edit in self._edits]
        # Whatever `steps` a file or a stored run has gives way to a new budget in episodes.
        follows = [("steps", "${episodes}")] if dict(changes).get("episodes") is not None else []
        return updated(values, follows + changes)

    def _tree(self, values: dict[str, Any], folder: str, **in_hydra: Any) -> dict[str, Any]:
        return values | {"hydra": merged(self.hydra, escaped({"runtime": {"output_dir": folder}} | in_hydra))}

    def _env_set(self, tree: dict[str, Any]) -> dict[str, str]:
        given = resolved(tree, "env_set", self._outside)
        return {str(name): str(text) for name, text in given.items()} if isinstance(given, dict) else {}

    def _resolved(self, values: dict[str, Any], key: str, folder: str, **in_hydra: Any) -> Any:
        named_folder = {"run": {"dir": folder}} if folder and key != "hydra" else {}
        tree = self._tree(values, folder, **named_folder, **in_hydra)
        given = resolved(tree, "env_set", self._outside)
        found = given if key == "env_set" else resolved(tree, key, self._outside, self._env_set(tree))
        return found | {"env_set": given} if given and not key else found

    def _secrets(self, values: dict[str, Any], folder: Path | str) -> list[dict[str, Any]]:
        """Of the resolved `values`: a stored run's that no edit has replaced, and any that are read now."""
        stored = [variables.Secret(**entry) for entry in values.get(variables.KEY) or []]
        kept = [secret for secret in stored if not any(_sets(edit, secret.key) for edit in self._edits)]
        tree = self._tree(self.values | {variables.KEY: [secret.plain() for secret in kept]}, str(folder))
        found = {secret.key: secret for secret in traced_to_variables(tree, self._outside, self._env_set(tree))}
        for secret in found.values():
            remember(secret.variables)
        return [secret.plain() for secret in (found | {secret.key: secret for secret in kept}).values()]

    def all_values(self, folder: Path | str) -> dict[str, Any]:
        values = self.at("", folder)
        return dict(values | {variables.KEY: self._secrets(values, folder)})

    def at(self, key: str, folder: Path | str = "") -> Any:
        """The resolved value of one key, which may be Hydra's."""
        return self._resolved(self.values, key, str(folder))

    @property
    def left_out(self) -> list[str]:
        return [PAIR] if self.off_task and self._template.tuning.untuned else []

    @cached_property
    def reads_folder(self) -> bool:
        return bool(re.search(r"output_dir|run\.dir|sweep\.(sub)?dir", interpolations(self.values)))

    def folder(self, key: str) -> tuple[Path, bool]:
        """`hydra.run.dir` or `hydra.sweep.dir`, and whether it is named by the clock and so may be renumbered."""
        name = self.at(key)
        if name is None or name == "???":
            raise InputError(f"{key} is required: add {key}=...")
        return Path(self._outside.absolute(str(name))), "${now:" in str(select({"hydra": self.hydra}, key))

    def config(self, folder: Path | str = "") -> RunConfig:
        values = self.all_values(folder)
        for route, text in texts(values):
            if text == "???":
                key = ".".join(map(str, route))
                raise MissingValueError(f"{key} is required: add {key}=...")
        schema: Any = KINDS["env"].get(str(select(values, "env.kind")), EnvConfig)
        file_keys = {*FILE_KEYS, *(f"env.{key}" for key in schema.file_keys)}
        named = {key: path for key, path in flatten(values).items() if key in file_keys and isinstance(path, str)}
        paths = {key: path for key, path in named.items() if path not in schema.no_files}
        whole: dict[str, Any] = {key: self._outside.absolute(path) for key, path in paths.items()}
        for key in ("agent.fixed", "eval.opponents"):
            if isinstance(players := select(values, key), dict):
                runs = {name: one for name, one in players.items() if one and isinstance(one, str) and names_run(one)}
                whole |= {key: players | {name: self._outside.absolute(path) for name, path in runs.items()}}
        whole["import_path"] = self._import_path(values.get("import_path"))
        values = updated(values, whole)
        return _variables_narrowed(parse_run(self._completed(values)))

    def _chosen(self) -> Chosen:
        typed = [leaf for edit in self._edits for leaf in edit.leaves]
        # Another algorithm brings its own defaults.
        is_same = at(self.values, ["agent", "algorithm"]) == at(self._template.values, ["agent", "algorithm"])
        return Chosen([*self._template.chosen_keys, *typed], self._template.has_stored_agent and is_same)

    def _completed(self, values: dict[str, Any]) -> dict[str, Any]:
        """With what only `init_from`, or the user's code, can tell."""
        chosen, given = self._chosen(), flatten(values)
        # A stored run's networks were settled when it began.
        if isinstance(values.get("init_from"), str) and (not chosen.is_stored or "init_from" in chosen.keys):
            source = self._outside.ask("init_from", starting_agent, values["init_from"])
            values = with_networks_of(source, values, chosen.keys)
            self._adopted_keys = [key for key in differing_keys(flatten(values), given) if key.startswith("agent.")]
            chosen.keys.extend(self._adopted_keys)
        agent = completed_agent(values.get("agent"), values["import_path"], chosen)
        if agent is not values.get("agent") or _needs_another_buffer(agent):
            values = values | {"agent": agent, "buffer": _buffer_for(agent, values.get("buffer"), chosen)}
        self._replaced_keys = differing_keys(flatten(values), given)
        return values

    def _import_path(self, given: Any) -> Any:
        if not isinstance(folders := given or [], list):
            return given
        whole = (self._outside.absolute(str(name)) for name in folders + self._template.import_folders)
        return list(dict.fromkeys(whole))

    def completed_agent(self) -> dict[str, Any]:
        """The template's agent, with the keys that the user's code gives it."""
        agent = self.at("agent")
        completed = completed_agent(agent, self._import_path(self.at("import_path")), self._chosen())
        unchanged = [key for key in completed if key in agent and agent[key] == completed[key]]
        return dict(escaped(completed) | {key: self.values["agent"][key] for key in unchanged})

    def _dependent_values(self, config: RunConfig, job: dict[str, str]) -> list[DependentValue]:
        """Found by resolving again with marks for the seed, the folder, and these of the `job`'s facts."""
        if not (self.reads_folder or re.search("seed|job", interpolations(self.values))):
            return []
        try:
            places = {"dir": "\0d", "subdir": "\0u"}
            marked = self._resolved(self.values | {"seed": "\0s"}, "", "\0f", sweep=places, job=job)
        except InputError:
            return []
        dependent = []
        for route, marks in texts(marked):
            text = escaped(marks).replace("\0d/\0u", FOLDER).replace("\0f", FOLDER).replace("\0s", SEED)
            text = text.replace("\0u", JOB).replace("\0j", JOB) if job else text
            is_dependent = "\0" in marks and "\0" not in text and route != ("seed",)
            if is_dependent and at(config.plain(), route) is not None:
                dependent.append((list(route), text))
        return dependent

    def _choices(self, config: RunConfig) -> dict[str, str]:
        """A user's algorithm goes by its class's name, and not by that of the agent that it took the place of."""
        choices = dict(self._template.choices)
        if "buffer.kind" in self._replaced_keys:
            choices["buffer"] = config.buffer.kind
        if isinstance(config.agent, AlgorithmConfig) and config.agent.algorithm:
            choices[BASE_AGENT] = choices["agent"]
            choices["agent"] = re.split("[:.]", config.shown()["agent"]["algorithm"])[-1]
        return choices

    def origin(self, config: RunConfig) -> Origin:
        sources = {}
        for key, path in config.input_files().items():
            is_edited = any(_sets(edit, key) for edit in self._edits)
            sources[key] = Path(path if is_edited else self._template.copies.get(key, path))
        dependent = [
            (route, text) for route, text in self._dependent_values(config, {}) if _key(route) not in FILE_KEYS
        ]
        job = {"num": "\0j", "id": "\0j", "override_dirname": "\0j"}
        per_run = [one for one in self._dependent_values(config, job) if _key(one[0]) not in config.input_files()]
        return Origin(self.overrides, self._choices(config), sources, dependent, per_run, self._template.config_files)

    def tuning_notes(self, config: RunConfig) -> list[str]:
        replaced = [Edit(key, None, "") for key in self._replaced_keys]
        notes = self._template.tuning.notes(self.off_task, [*self._edits, *replaced], config)
        shown = flatten(config.shown())
        adopted = in_words({key: shown[key] for key in self._adopted_keys if key in shown})
        return [*notes, f"From init_from: {adopted}"] if adopted else notes


def _needs_another_buffer(agent: Any) -> bool:
    """Than its usual one, as DQN does with a cell."""
    schema: Any = KINDS["agent"].get(str(agent.get("kind"))) if isinstance(agent, dict) else None
    return bool(schema) and schema.buffer_for(agent) != schema.buffer_kind


def _buffer_for(agent: dict[str, Any], buffer: Any, chosen: Chosen) -> Any:
    """Of the kind that the agent needs, with the keys that the user chose."""
    schema: Any = schema_of("agent", agent)
    kind = schema.buffer_for(agent)
    if not isinstance(buffer, dict) or buffer.get("kind") == kind:
        return buffer
    return {"kind": kind} | {key: value for key, value in buffer.items() if f"buffer.{key}" in chosen.keys}


def _key(route: list[Any]) -> str:
    return ".".join(map(str, route))


def _variables_narrowed(config: RunConfig) -> RunConfig:
    """Only validation tells which values are text."""
    return config.model_copy(update={variables.KEY: variables.worth_hiding(config.plain(), config.from_variables)})


def _sets(edit: Edit, key: str) -> bool:
    return any(overlap(leaf, key) for leaf in edit.leaves)


def _point_from(stored: dict[str, Any], edits: Sequence[Edit]) -> Point:
    template = Template(escaped(stored), {}, {"runtime": {"cwd": escaped(str(Path.cwd()))}})
    return Point(template, edits, ResolverCache())


def typed_values(edits: Sequence[Edit], folder: Path) -> dict[str, Any]:
    """A command's own options, resolved."""
    return dict(_point_from({}, edits).at("", folder))


def changed_config(stored: dict[str, Any], edits: Sequence[Edit], folder: Path) -> RunConfig:
    """A stored config with edits made and resolved."""
    return _variables_narrowed(parse_run(_point_from(stored, edits).all_values(folder)))


def resumed_values(stored: dict[str, Any], edits: Sequence[Edit], folder: Path) -> dict[str, Any]:
    """What the edits come to, by key."""
    for edit in edits:
        if edit.key.startswith("~"):
            raise InputError(f"{edit.key[1:]} cannot be removed in `rlrun resume`. Give it a value.")
    values = changed_config(stored, edits, folder).plain()
    keys = [key for edit in edits for key in edit.leaves]
    if values[variables.KEY] != stored.get(variables.KEY, []):
        keys.append(variables.KEY)
    if (values["episodes"] is None) != (stored.get("episodes") is None):
        raise InputError("A run cannot change between a budget in steps and one in episodes.")
    return {key: select(values, key) for key in keys + (["steps"] if "episodes" in keys else [])}
