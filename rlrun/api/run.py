"""One run's folder, as Python sees it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from rlrun.core.trainer import Policy


@dataclass(frozen=True)
class Run:
    """What `rlrun.train` gives. Each member is read from the folder when it is asked for."""

    folder: Path
    _was_run_here: bool = field(default=False, repr=False, compare=False)

    @property
    def config(self) -> dict[str, Any]:
        from rlrun.run.folder import RunFolder

        return RunFolder(self.folder).stored_config()

    @property
    def summary(self) -> dict[str, Any]:
        from rlrun.run.folder import RunFolder

        return RunFolder(self.folder).summary()

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each evaluation."""
        import pandas as pd

        from rlrun.run.logs import read_metrics

        rows = read_metrics(self.folder / "metrics.csv")
        return pd.DataFrame(rows or {"step": []}).astype({"step": int})

    def policy(self, checkpoint: str = "latest", trust_code: bool = False) -> Policy:
        """As `rlrun.load`. A run that `train` or `resume` gave is trusted, since you have just run its code."""
        from rlrun.run.saved import load_policy

        return load_policy(self.folder, checkpoint, trust_code or self._was_run_here)
