"""Where each number lives in the arrays that the kernel works on."""

from dataclasses import dataclass

from rlrun.families.prediction.program import Program

ERROR, AREA = 0, 1
"""Rows of every learner's memory: its error now, and that error summed over steps since the last edge."""

COLUMNS = ("reward", "gamma_next", "pi", "mu", "rho", "continues", "active", "xi_zero", "xi_max")
"""Of a question's table, which has a row for each possible transition."""
LAST = {"gamma": "gamma_next", "pi_last": "pi", "mu_last": "mu", "rho_last": "rho", "continuing": "continues"}
"""The parts of a rule's `t` that come from the row of the step before."""


@dataclass(frozen=True)
class Layout:
    rows: dict[str, slice]
    """Of each variable in one learner's memory."""
    height: int


def layout_of(program: Program, size: int) -> Layout:
    rows, height = {}, AREA + 1
    counts = dict.fromkeys(program.vectors, size) | dict.fromkeys(program.scalars, 1)
    for variable, count in (counts | ({"A": size * size} if program.outer else {})).items():
        rows[variable], height = slice(height, height + count), height + count
    return Layout(rows, height)
