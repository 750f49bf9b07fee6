"""Tuned values: they apply on the task that they were tuned on, and a run says that they do."""

import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rlrun.compose.interpolation import interpolations
from rlrun.compose.overrides import Edit, in_words
from rlrun.config.run import RunConfig
from rlrun.config.schema import parse
from rlrun.config.tree import differing_keys, flatten, overlap
from rlrun.core.errors import InputError
from rlrun.registry import schema_of

PAIR = "tuned/pair"
TUNED_GROUPS = ("tuned/env", PAIR)


@dataclass
class Tuning:
    files: dict[str, str] = field(default_factory=dict)
    """The file that each of the tuned groups chose."""
    keys: dict[str, list[str]] = field(default_factory=dict)
    """What each group sets, less what a later file sets again."""
    env: dict[str, Any] = field(default_factory=dict)
    """The env as the pair was tuned on it."""
    untuned: dict[str, Any] = field(default_factory=dict)
    """The template's values without the pair's; empty if they are to stay whatever the env."""

    def off_task(self, env: Any) -> list[str]:
        """The keys in which `env` is not the one that was tuned on."""
        # A bad value is refused later, with the rest of the config.
        with suppress(InputError):
            schema: Any = schema_of("env", env)
            tuned_on, given = flatten(self.env), flatten(parse(schema, env).plain())
            free = [*schema.training_keys, *schema.incidental_keys, schema.time_limit_key]
            free += [
                name for name, member in schema.model_fields.items() if member.is_required() and not self.env.get(name)
            ]
            ignored = [key for key in given | tuned_on if any(overlap(key, name) for name in free)]
            ignored += [key for key, value in tuned_on.items() if interpolations(value)]
            tuned_on = {key: given[key] if value == given.get(key, ...) else value for key, value in tuned_on.items()}
            return [f"env.{key}" for key in differing_keys(given, tuned_on) if key not in ignored]
        return []

    def notes(self, off_task: Sequence[str], edits: Sequence[Edit], config: RunConfig) -> list[str]:
        values, edited = flatten(config.plain()), [leaf for edit in edits for leaf in edit.leaves]
        notes = []
        for group, name in self.files.items():
            keys = [key for key in self.keys[group] if key in values and not any(overlap(key, e) for e in edited)]
            if group == PAIR and off_task and not self.untuned and keys:
                notes.append(
                    f"warning: The stored {', '.join(keys)} were tuned by {group}/{name}.yaml with another "
                    f"{' and '.join(off_task)}, and may do worse than the defaults here. {group}=null gives those."
                )
            elif group == PAIR and off_task and self.untuned:
                notes.append(
                    f"{group}/{name}.yaml does not apply: it was tuned with another {' and '.join(off_task)}. "
                    f"To use it anyway, add {group}={name}."
                )
            elif keys:
                settings = in_words({key: values[key] for key in keys})
                notes.append(f"Tuned by {group}/{name}.yaml ({group}=null turns it off): {settings}")
        wrap = textwrap.TextWrapper(120, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        return [wrap.fill(note) for note in notes]
