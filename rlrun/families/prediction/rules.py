"""The learning rules, as in Ghiassian and Sutton (arXiv 2106.00922), each for one question.

A rule takes its memory `m`, a transition `t`, and its parameters `p`, and assigns the new memory.
`@rule` names what it keeps besides the weights `w`; all of that starts at zero. `kernel` compiles it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlrun.families.prediction.algebra import Scalar, Vector

Memory = Any
Parameters = Any


@dataclass
class Transition:
    """Where the question is not active, π, ρ and the step sizes are zero."""

    x: Vector
    x_next: Vector
    reward: Scalar
    gamma_next: Scalar
    pi: Scalar
    mu: Scalar
    rho: Scalar
    gamma: Scalar
    """The previous transition's γ′. A zero here must clear every trace."""
    pi_last: Scalar
    mu_last: Scalar
    rho_last: Scalar
    continuing: Scalar
    """1 if γ > 0, else 0."""
    xi_zero: Scalar
    xi_max: Scalar


Update = Callable[[Memory, Transition, Parameters], None]


@dataclass(frozen=True)
class Rule:
    update: Update
    vectors: tuple[str, ...]
    scalars: tuple[str, ...]
    least_squares: bool
    """It gathers a matrix `A` and a vector `b`, and its weights solve Aw = b."""


RULES: dict[str, Rule] = {}


def rule(vectors: str = "", scalars: str = "", least_squares: bool = False) -> Callable[[Update], Update]:
    def register(update: Update) -> Update:
        RULES[update.__name__] = Rule(update, ("w", *vectors.split()), tuple(scalars.split()), least_squares)
        return update

    return register


def td_error(t: Transition, w: Vector) -> Scalar:
    """δ = r + γ′ w·x′ − w·x"""
    return t.reward + t.gamma_next * (w @ t.x_next) - w @ t.x


def trace(m: Memory, t: Transition, p: Parameters) -> None:
    """z ← ρ(γλz + x)"""
    m.z = (t.gamma * p.lmbda * m.z + t.x) * t.rho


def emphatic_trace(m: Memory, t: Transition, p: Parameters, decay: Scalar) -> None:
    """F ← decay ρ₋F + 1;  z ← ρ(γλz + (λ + (1−λ)F)x)"""
    m.F = decay * t.rho_last * m.F + 1
    m.z = (t.gamma * p.lmbda * m.z + (p.lmbda + (1 - p.lmbda) * m.F) * t.x) * t.rho


def cut_trace_update(m: Memory, t: Transition, p: Parameters, cut: Scalar) -> None:
    """z ← γ cut z + x;  w += αρδz"""
    m.z = t.gamma * cut * m.z + t.x
    m.w += p.alpha * t.rho * td_error(t, m.w) * m.z


def correction(t: Transition, p: Parameters) -> Vector:
    """c = γ′(1−λ)x′"""
    weight: Scalar = t.gamma_next * (1 - p.lmbda)
    return t.x_next * weight


@rule("z")
def td(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    m.w += p.alpha * td_error(t, m.w) * m.z


@rule("z v")
def gtd(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    delta = td_error(t, m.w)
    m.w += p.alpha * (delta * m.z - (m.z @ m.v) * correction(t, p))
    m.v += p.alpha * p.eta * (delta * m.z - (t.x @ m.v) * t.x)


@rule("z v")
def tdrc(m: Memory, t: Transition, p: Parameters) -> None:
    shrinkage = p.alpha * p.eta * p.beta * m.v
    gtd(m, t, p)
    m.v -= shrinkage


def gtd2_step(m: Memory, t: Transition, p: Parameters, w: Vector, v: Vector) -> tuple[Vector, Vector]:
    """From the memory's weights, in the direction that GTD2 takes at (w, v)."""
    return (
        m.w + p.alpha * ((t.x @ v) * t.x - (m.z @ v) * correction(t, p)),
        m.v + p.alpha * p.eta * (td_error(t, w) * m.z - (t.x @ v) * t.x),
    )


@rule("z v")
def gtd2(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    m.w, m.v = gtd2_step(m, t, p, m.w, m.v)


@rule("z v")
def pgtd2(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    m.w, m.v = gtd2_step(m, t, p, *gtd2_step(m, t, p, m.w, m.v))


@rule("z b v")
def htd(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    m.b = t.gamma * p.lmbda * m.b + t.x
    delta, change = td_error(t, m.w), t.x - t.x_next * t.gamma_next
    m.w += p.alpha * (delta * m.z + ((m.z - m.b) @ m.v) * change)
    m.v += p.alpha * p.eta * (delta * m.z - (m.b @ m.v) * change)


@rule("z", scalars="F")
def etd(m: Memory, t: Transition, p: Parameters) -> None:
    emphatic_trace(m, t, p, decay=t.gamma)
    m.w += p.alpha * td_error(t, m.w) * m.z


@rule("z", scalars="F")
def etd_beta(m: Memory, t: Transition, p: Parameters) -> None:
    emphatic_trace(m, t, p, decay=t.continuing * p.beta)
    m.w += p.alpha * td_error(t, m.w) * m.z


@rule("z")
def tree_backup(m: Memory, t: Transition, p: Parameters) -> None:
    cut_trace_update(m, t, p, cut=p.lmbda * t.pi_last)


@rule("z")
def vtrace(m: Memory, t: Transition, p: Parameters) -> None:
    cut_trace_update(m, t, p, cut=p.lmbda * t.rho_last.at_most(1))


@rule("z")
def abtd(m: Memory, t: Transition, p: Parameters) -> None:
    xi = 2 * p.zeta * t.xi_zero + (2 * p.zeta - 1).at_least(0) * (t.xi_max - 2 * t.xi_zero)
    nu_last = xi.at_most(1 / t.pi_last.at_least(t.mu_last))
    cut_trace_update(m, t, p, cut=nu_last * t.pi_last)


def gather(m: Memory, t: Transition) -> None:
    """A += z(x − γ′x′)ᵀ;  b += rz. Sums have the same solution as means."""
    m.A.add_outer(m.z, t.x - t.x_next * t.gamma_next)
    m.b += t.reward * m.z


@rule("z b", least_squares=True)
def lstd(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    gather(m, t)


@rule("z b", scalars="F", least_squares=True)
def lsetd(m: Memory, t: Transition, p: Parameters) -> None:
    emphatic_trace(m, t, p, decay=t.continuing * p.beta)
    gather(m, t)


@rule("k u")
def gem_etd(m: Memory, t: Transition, p: Parameters) -> None:
    """Zhang, Liu, Yao and Whiteson (arXiv 1911.04384): u·x is a learned emphasis."""
    emphasis, carried, expected = m.u @ t.x, t.gamma_next * t.rho, m.k @ t.x_next
    m.w += p.alpha * emphasis * t.rho * td_error(t, m.w) * t.x
    m.k += p.alpha * p.eta * (1 + carried * emphasis - m.u @ t.x_next - expected) * t.x_next
    m.u += p.alpha * p.eta * (expected * (t.x_next - t.x * carried) - p.beta * m.u)
