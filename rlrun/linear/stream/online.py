"""The error of each prediction as it was made, before its row was learned from."""

from dataclasses import replace

from rlrun.linear.language import where
from rlrun.linear.program import Program, given

SQUARES = "squared misses"


def with_online_error(program: Program) -> Program:
    outcome = given("t.outcome")
    miss = given("m.w", True) @ given("t.x", True) - outcome
    is_known = outcome == outcome
    return replace(
        program, scalars=program.scalars | {SQUARES: given(f"m.{SQUARES}") + where(is_known, miss * miss, 0)}
    )
