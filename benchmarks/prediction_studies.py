"""A whole study, from command to figures, then its report and the rerun auc at λ (or ζ) = 0 and 1.

usage: prediction_studies.py collision|rooms|high_variance_rooms ...
"""

import sys

from common import RLRUN, measure, read_rows, sweep

if __name__ == "__main__":
    for task in sys.argv[1:]:
        folder, run = sweep(task, f"experiment={task}_study")
        print(run.output[run.output.index("Best settings") :])
        report = measure([*RLRUN, "report", str(folder)])
        print(f"{task}: {run.seconds:.0f} s, {run.gigabytes:.2f} GB; report {report.seconds:.1f} s")
        for row in sorted(read_rows(folder / "rerun.csv"), key=lambda row: row["agent"]):
            if (trace := float(row["agent.lmbda"] or row["agent.zeta"])) in (0, 1):
                print(
                    f"  {row['agent']} at {trace:g}: {float(row['auc']):.3f} ± {float(row['auc_stderr'] or 'nan'):.3f}",
                    flush=True,
                )
