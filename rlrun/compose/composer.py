"""Choosing an agent, an env and a buffer that go together, and composing their files into a template."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig

from rlrun.compose.interpolation import ResolverCache, unresolved
from rlrun.compose.library import BUILT_IN_PRIMARY, Library, Sources
from rlrun.compose.overrides import GROUPS, Assignment
from rlrun.compose.search_path import BUILT_IN
from rlrun.compose.stored import StoredRun
from rlrun.compose.template import Point, Template
from rlrun.compose.tuning import PAIR, TUNED_GROUPS, Tuning
from rlrun.config.groups import ANYTHING, ONE_AGENT
from rlrun.config.tree import differing_keys, escaped, flatten, overlap, updated
from rlrun.core.caller import caller
from rlrun.core.errors import InputError, MisfitError
from rlrun.core.yaml_files import read_config_yaml
from rlrun.families.base import Family
from rlrun.registry import BUILT_IN_FAMILIES, KINDS, schema_of

_HELP_TEXTS = ("help", "hydra_help")


def _hydra_lines(assignments: Sequence[Assignment]) -> list[str]:
    return [str(item) for item in assignments if item.is_hydra and item.key != "hydra.searchpath"]


def _names_an_algorithm(item: Assignment) -> bool:
    """A team's are single words."""
    return item.key == "agent.algorithm" and not item.text.isidentifier()


def is_experiment_group(item: Assignment) -> bool:
    """`experiment`, or a group of the user's own beside it: its file may say how to sweep."""
    top = item.key.partition("@")[0].partition("/")[0]
    return item.is_group and top not in (*KINDS, "family", "tuned")


class Composer:
    def __init__(self, sources: Sources) -> None:
        self.library = Library(sources)
        self.stored = StoredRun(Path(sources.stored)) if sources.stored else None

    def recognise_groups(self, assignments: Sequence[Assignment]) -> list[Assignment]:
        """A key is a group, too, if the user has a folder of config files with its name."""
        folders = self.library.sources.folders
        return [
            replace(item, is_group=True)
            if folders and item.key.isidentifier() and not item.text.startswith("{") and self.library.options(item.key)
            else item
            for item in assignments
        ]

    def schema(self, group: str, name: str, beside: Sequence[Assignment] = ()) -> Any:
        """The schema that `group=name` builds on. `beside` may choose among the groups nested in it."""
        path = BUILT_IN / group / f"{name}.yaml"
        if path.is_file():
            # Each starts with /schema/GROUP/KIND@_here_. Reading that is much quicker than composing.
            return KINDS[group][read_config_yaml(path)["defaults"][0].rpartition("/")[2].partition("@")[0]]
        lines = [f"{group}={name}", *(item.for_hydra() for item in beside if item.key.startswith(f"{group}/"))]
        config = self.library.load(lines, RunMode.MULTIRUN, BUILT_IN_PRIMARY)
        return schema_of(group, unresolved(config[group]) if group in config else None)

    def envs_for(self, family: Family) -> list[str]:
        built_in = sorted(path.stem for path in (BUILT_IN / "env").glob("*.yaml"))
        return [name for name in built_in if family.takes(self.schema("env", name))]

    def _refuse_unknown(self, groups: Sequence[Assignment]) -> None:
        for item in groups:
            if item.key in KINDS or (item.text != "null" and item.prefix != "~"):
                several = isinstance(item.value, list) and item.key not in KINDS
                for name in item.value if several else [item.value]:
                    self.library.refuse_unknown(item.key, str(name))

    def _named(self, groups: Sequence[Assignment]) -> dict[str, str]:
        """The groups that the command line, an experiment or the user's primary config chose."""
        chosen = {item.key: item.value for item in groups if item.prefix != "~"}
        # Of the built-in files only experiments choose groups, and asking Hydra takes a twentieth of a second.
        if self.library.sources.folders or "experiment" in chosen:
            # What is nested in a group may exist only once its partner has been chosen.
            lines = [item.for_hydra() for item in groups if item.key in GROUPS or is_experiment_group(item)]
            found = self.library.defaults(lines, RunMode.MULTIRUN)
            chosen = (self.library.own_groups or {}) | found.overrides.override_choices
        return {key: str(name) for key, name in chosen.items() if key in KINDS and name}

    def _partners(self, named: dict[str, str], groups: Sequence[Assignment]) -> dict[str, str]:
        """All three choices, and the family whose defaults apply."""
        env_schema = self.schema("env", named["env"], groups) if "env" in named else None
        agent = named.get("agent")
        if agent is None:
            offered = env_schema.offers if env_schema else ONE_AGENT
            agent = (env_schema and env_schema.usual_agent) or BUILT_IN_FAMILIES[offered].default_agent
        agent_schema = self.schema("agent", agent, groups)
        needs = agent_schema.needs
        family = BUILT_IN_FAMILIES.get(needs) or BUILT_IN_FAMILIES[env_schema.offers if env_schema else ONE_AGENT]
        env = named.get("env", family.default_env)
        usual = agent_schema.buffer_kind
        buffer = named.get("buffer", usual)
        if env_schema and not family.takes(env_schema):
            valid = ", ".join(self.envs_for(family))
            cure = " For a rule to control, give it to a control agent: agent=sarsa agent.rule=NAME."
            misfit = f"agent={agent} and env={env} do not go together. Valid for {agent}: env={valid}."
            raise MisfitError(misfit + cure * (agent == "rule"))
        fitting = [
            KINDS["buffer"][kind] for kind in (agent_schema.buffer_kind, agent_schema.buffer_for({"cell": "any"}))
        ]
        if needs != ANYTHING and self.schema("buffer", buffer, groups) not in fitting:
            raise InputError(f"agent={agent} and buffer={buffer} do not go together. Valid: buffer={usual}.")
        return {"agent": agent, "env": env, "buffer": buffer, "family": family.name}

    def hydra_overrides(self, assignments: Sequence[Assignment]) -> list[str]:
        """What chooses the files, with partners for whatever was not named."""
        groups = [item for item in assignments if item.is_group]
        self._refuse_unknown(groups)
        named = self._named(groups)
        own = self.library.own_groups
        keys = {item.key for item in groups}
        if self.stored and keys - {PAIR} == {"buffer"}:
            named["agent"] = self.stored.choices["agent"]
        added = []
        if own is None or not own.keys().isdisjoint(KINDS):
            # A user's algorithm has no memory unless they ask for it.
            if not self.stored and any(map(_names_an_algorithm, assignments)):
                named.setdefault("agent", "sac")
            partners = self._partners(named, groups)
            added = [f"{group}={name}" for group, name in partners.items() if group not in keys]
            # Tuned values are composed last, and must not undo a user's own buffer file.
            is_own_buffer = not (BUILT_IN / "buffer" / f"{partners['buffer']}.yaml").is_file()
            if own is None and PAIR not in keys and (is_own_buffer or self.stored):
                added.append(f"~{PAIR}")
        return added + [item.for_hydra() for item in groups] + _hydra_lines(assignments)

    def master(self, assignments: Sequence[Assignment]) -> DictConfig:
        """The config whose `hydra` node says whether and how to sweep. Experiments may no longer be swept."""
        groups = [item for item in assignments if is_experiment_group(item)]
        self._refuse_unknown(groups)
        return self.library.load([item.for_hydra() for item in groups] + _hydra_lines(assignments), RunMode.MULTIRUN)

    def _values(self, config: DictConfig) -> dict[str, Any]:
        """Hydra's variables become the run's own `env_set`."""
        values = unresolved(config)
        hydra = values.pop("hydra")
        copied = {name: escaped(hydra["job"]["env_set"][name]) for name in hydra["job"]["env_copy"]}
        return updated(values, {"env_set": hydra["job"]["env_set"] | copied})

    def _files(self, lines: list[str]) -> tuple[list[str], list[str]]:
        """The user's config files that `lines` choose, and the keys that those set."""
        folders = self.library.sources.folders
        name = self.library.sources.config_name
        places = [(name, "")] if name else []
        if folders:
            places += [(default.config_path, default.package) for default in self.library.defaults(lines).defaults]
        files: list[str] = []
        keys: list[str] = []
        for (config_path, package), folder in product(places, folders):
            if (path := folder / f"{config_path}.yaml").is_file():
                files.append(str(path))
                keys += flatten(read_config_yaml(path) or {}, f"{package}." if package else "")
        return files, keys

    def _tuned_files(self, found: Any) -> Tuning:
        tuning = Tuning()
        for default in found.defaults:
            group = next((name for name in TUNED_GROUPS if default.config_path.startswith(f"{name}/")), None)
            if group or (tuning.keys and not default.config_path.startswith("hydra/")):
                values = unresolved(self.library.file(default.config_path).config)
                values = {key: value for key, value in values.items() if key != "defaults"}
                keys = list(flatten(values, f"{default.package}." if default.package else ""))
                for name, earlier in tuning.keys.items():
                    tuning.keys[name] = [key for key in earlier if not any(overlap(key, later) for later in keys)]
            if group:
                tuning.files[group] = default.config_path.removeprefix(f"{group}/")
                tuning.keys[group] = tuning.keys.get(group, []) + keys
        return tuning

    def _tuning(self, lines: list[str], config: DictConfig, assignments: Sequence[Assignment]) -> Tuning:
        chosen = config.hydra.runtime.choices
        if not any(chosen.get(group) and self.library.has(f"{group}/{chosen[group]}") for group in TUNED_GROUPS):
            return Tuning()
        found = self.library.defaults(lines)
        with self.library.composing(lines):
            tuning = self._tuned_files(found)
        if PAIR not in tuning.files or PAIR in found.overrides.override_choices:
            return tuning
        other_groups = [item for item in assignments if item.is_group and item.key not in KINDS]
        others = other_groups or self.library.primary != BUILT_IN_PRIMARY
        if others or any(not item.is_group and overlap(item.key, "env") for item in assignments):
            pair = [f"{group}={chosen[group]}" for group in ("agent", "env")]
            plain = self.library.load(pair, RunMode.MULTIRUN, BUILT_IN_PRIMARY) if others else config
            tuning.env = unresolved(plain.env)
            tuning.untuned = self._values(self.library.load([*lines, f"~{PAIR}"]))
        return tuning

    def _with_stored_tuning(self, stored: StoredRun, template: Template, turned_off: bool) -> Template:
        """A rerun keeps the pair's values that the run still has, unless told not to, and warns if its env changes."""
        name = f"{stored.choices['agent']}-{stored.choices['env']}"
        if not (BUILT_IN / PAIR / f"{name}.yaml").is_file():
            return template
        groups = [Assignment(group, stored.choices[group], is_group=True) for group in ("agent", "env")]
        lines = [line for line in self.hydra_overrides(groups) if line != f"~{PAIR}"]
        tuned, plain = (flatten(self._values(self.library.load(each))) for each in (lines, [*lines, f"~{PAIR}"]))
        values = flatten(template.values)
        keys = [key for key in differing_keys(tuned, plain) if key in values and values[key] == tuned[key]]
        if turned_off:
            return replace(template, values=updated(template.values, {key: plain[key] for key in keys}))
        return replace(template, tuning=Tuning({PAIR: name}, {PAIR: keys}, stored.env))

    def compose(self, assignments: Sequence[Assignment]) -> Template:
        """Only the groups and Hydra's own keys are applied. No group may still be swept."""
        if self.stored:
            self.stored.refuse_unusable(list(assignments))
        lines = self.hydra_overrides(assignments)
        config = self.library.load(lines)
        values = self._values(config)
        hydra = unresolved(config.hydra)
        hydra["job"]["config_name"] = self.library.sources.config_name or BUILT_IN_PRIMARY
        hydra["runtime"]["cwd"] = escaped(hydra["runtime"]["cwd"])
        kinds = {group: values[group].get("kind", "custom") for group in KINDS if isinstance(values.get(group), dict)}
        chosen = {group: name for group, name in hydra["runtime"]["choices"].items() if group in KINDS and name}
        template = Template(
            values, kinds | chosen, {key: node for key, node in hydra.items() if key not in _HELP_TEXTS}
        )
        template.import_folders = [str(folder) for folder in (Path.cwd(), *self.library.sources.folders)]
        template.import_folders += caller().get("folders", [])
        template.config_files, template.chosen_keys = self._files(lines)
        if self.stored:
            keys = {item.key for item in assignments if item.is_group}
            return self._with_stored_tuning(self.stored, self.stored.template(template, keys - {PAIR}), PAIR in keys)
        return replace(template, tuning=self._tuning(lines, config, assignments))

    def point(self, assignments: Sequence[Assignment]) -> Point:
        """A lone run's."""
        edits = [item.edit for item in assignments if not (item.is_group or item.is_hydra)]
        groups = [str(item) for item in assignments if item.is_group]
        return Point(self.compose(assignments), edits, ResolverCache(), groups)
