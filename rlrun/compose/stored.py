"""A stored run's config as the template for a new run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.compose.overrides import Assignment, value_text
from rlrun.compose.template import BASE_AGENT, Template
from rlrun.compose.tuning import PAIR
from rlrun.config import variables
from rlrun.config.groups import ANYTHING
from rlrun.config.tree import escaped, put, updated
from rlrun.core.errors import InputError
from rlrun.registry import FAMILIES, KINDS, family_of_kind, parse_run
from rlrun.run.folder import RunFolder
from rlrun.run.saved import open_checkpoint


class StoredRun:
    def __init__(self, path: Path) -> None:
        """`path` is a run's folder, or one checkpoint."""
        self.path = path
        folder = RunFolder(path)
        if folder.exists():
            stored = folder.stored_config()
        else:
            checkpoint, folder = open_checkpoint(path)
            stored = folder.values_in(checkpoint)
        config = folder.config_to_run(parse_run(stored))
        self._settings = folder.settings()
        self._values = updated(escaped(config.plain()), {f"agent.{key}": None for key in config.agent.derived_keys})
        for route, text in folder.dependent_values():
            put(self._values, route, text)
        self.choices = {group: stored[group]["kind"] for group in KINDS} | folder.choices()
        self.choices["agent"] = self.choices.pop(BASE_AGENT, self.choices["agent"])
        self._family = family_of_kind(stored["agent"]["kind"])
        self._copies = folder.config_from(stored).input_files()

    @property
    def env(self) -> dict[str, Any]:
        return dict(self._values["env"])

    def refuse_unusable(self, assignments: list[Assignment]) -> None:
        keys = {item.key for item in assignments}
        for item in assignments:
            if item.is_group and item.key not in KINDS and item.for_hydra() != f"~{PAIR}":
                raise InputError(f"{item.key} cannot change: the stored config has every value. Override its keys.")
        for key, values in self._settings.items():
            if len(set(values)) > 1 and not keys & {key, "agent"}:
                raise InputError(
                    f"{self.path} is a fused job, with several values of {key}. "
                    f"Choose one, such as {key}={value_text(values[0])}."
                )

    def template(self, fresh: Template, replaced: set[str]) -> Template:
        """The stored values, but for the groups that are `replaced`, which come from `fresh`."""
        replaced = replaced | ({"buffer"} if "agent" in replaced else set())
        values = self._values
        if self._settings:
            # As a run of its own, a fused job's point is evaluated.
            values = updated(values, {key: held[0] for key, held in self._settings.items()} | {"eval.mode": "episodes"})
        alike = (self._family, FAMILIES[ANYTHING])
        if "agent" in replaced and family_of_kind(fresh.values["agent"].get("kind")) not in alike:
            # Lengths and schedules mean other things in another family.
            lengths = ("steps", "episodes", "runs", "eval", "checkpoint", "log_every")
            values = values | {key: fresh.values[key] for key in lengths}
        secrets = [entry for entry in values[variables.KEY] if entry["route"][0] not in replaced]
        choices = self.choices | {group: fresh.choices[group] for group in replaced}
        return replace(
            fresh,
            hydra=updated(fresh.hydra, {"runtime.choices": choices}),
            values=values | {group: fresh.values[group] for group in replaced} | {variables.KEY: secrets},
            has_stored_agent="agent" not in replaced,
            choices=choices,
            copies={} if "env" in replaced else self._copies,
        )
