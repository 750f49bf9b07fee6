"""`rlrun export`."""

from pathlib import Path

from rlrun.cli.arguments import path_and_overrides
from rlrun.compose.overrides import as_edits
from rlrun.compose.template import typed_values
from rlrun.config.schema import FilePath, Schema, parse
from rlrun.core.terminal import pasteable
from rlrun.migrations.states import upgraded_state
from rlrun.registry import trusting
from rlrun.run.saved import open_checkpoint


class Options(Schema):
    checkpoint: str = "latest"
    out: FilePath | None = None
    trust_code: bool = False


def run(arguments: list[str]) -> int:
    path, assignments = path_and_overrides("export", arguments)
    options = parse(Options, typed_values(as_edits(assignments, "export"), path))
    checkpoint, folder = open_checkpoint(path, options.checkpoint)
    config = folder.config_at(checkpoint)
    with trusting(config, options.trust_code, "trust_code=true") as family:
        target = Path(options.out or folder.path / family.export_name)
        target.parent.mkdir(parents=True, exist_ok=True)
        family.export(config, upgraded_state(config, checkpoint.trainer), target)
    print(f"Exported step {checkpoint.step:,}: {pasteable(target)}")
    return 0
