"""The learning rules, as in Ghiassian and Sutton (arXiv 2106.00922), each for one question.

A rule takes its memory `m`, a transition `t`, and its parameters `p`, and assigns the new memory. These are
declared and compiled just as a user's is; docs/extending.md has the language.
"""

from dataclasses import replace
from typing import Any

from rlrun.config.schema import Fraction, NonNegative
from rlrun.linear.declaration import Parameter, Rule, rule

Memory = Any
Transition = Any
Parameters = Any
Scalar = Any
Vector = Any

ALPHA, LAMBDA = 2**-7, 0.0
"""The step size, and the decay of the trace."""
ETA = Parameter(1.0, NonNegative)
"""A second step size is alpha times eta."""
FOLLOW_ON_DECAY = Parameter(0.5, Fraction)


def least_squares(declared: Rule) -> Rule:
    return replace(declared, least_squares=True)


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
    return t.x_next * (t.gamma_next * (1 - p.lmbda))


@rule("z", alpha=ALPHA, lmbda=LAMBDA)
def td(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    m.w += p.alpha * td_error(t, m.w) * m.z


@rule("z v", alpha=ALPHA, lmbda=LAMBDA, eta=ETA)
def gtd(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    delta = td_error(t, m.w)
    m.w += p.alpha * (delta * m.z - (m.z @ m.v) * correction(t, p))
    m.v += p.alpha * p.eta * (delta * m.z - (t.x @ m.v) * t.x)


@rule("z v", alpha=ALPHA, lmbda=LAMBDA, eta=ETA, beta=Parameter(1.0, NonNegative))
def tdrc(m: Memory, t: Transition, p: Parameters) -> None:
    """β is how strongly the second weights are regularised."""
    shrinkage = p.alpha * p.eta * p.beta * m.v
    gtd(m, t, p)
    m.v -= shrinkage


def gtd2_step(m: Memory, t: Transition, p: Parameters, w: Vector, v: Vector) -> tuple[Vector, Vector]:
    """From the memory's weights, in the direction that GTD2 takes at (w, v)."""
    return (
        m.w + p.alpha * ((t.x @ v) * t.x - (m.z @ v) * correction(t, p)),
        m.v + p.alpha * p.eta * (td_error(t, w) * m.z - (t.x @ v) * t.x),
    )


@rule("z v", alpha=ALPHA, lmbda=LAMBDA, eta=ETA)
def gtd2(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    m.w, m.v = gtd2_step(m, t, p, m.w, m.v)


@rule("z v", alpha=ALPHA, lmbda=LAMBDA, eta=ETA)
def pgtd2(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    m.w, m.v = gtd2_step(m, t, p, *gtd2_step(m, t, p, m.w, m.v))


@rule("z b v", alpha=ALPHA, lmbda=LAMBDA, eta=ETA)
def htd(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    m.b = t.gamma * p.lmbda * m.b + t.x
    delta, change = td_error(t, m.w), t.x - t.x_next * t.gamma_next
    m.w += p.alpha * (delta * m.z + ((m.z - m.b) @ m.v) * change)
    m.v += p.alpha * p.eta * (delta * m.z - (m.b @ m.v) * change)


@rule("z", scalars="F", alpha=ALPHA, lmbda=LAMBDA)
def etd(m: Memory, t: Transition, p: Parameters) -> None:
    emphatic_trace(m, t, p, decay=t.gamma)
    m.w += p.alpha * td_error(t, m.w) * m.z


@rule("z", scalars="F", alpha=ALPHA, lmbda=LAMBDA, beta=FOLLOW_ON_DECAY)
def etd_beta(m: Memory, t: Transition, p: Parameters) -> None:
    emphatic_trace(m, t, p, decay=t.continuing * p.beta)
    m.w += p.alpha * td_error(t, m.w) * m.z


@rule("z", alpha=ALPHA, lmbda=LAMBDA)
def tree_backup(m: Memory, t: Transition, p: Parameters) -> None:
    cut_trace_update(m, t, p, cut=p.lmbda * t.pi_last)


@rule("z", alpha=ALPHA, lmbda=LAMBDA)
def vtrace(m: Memory, t: Transition, p: Parameters) -> None:
    cut_trace_update(m, t, p, cut=p.lmbda * t.rho_last.at_most(1))


@rule("z", alpha=ALPHA, zeta=Parameter(0.5, Fraction))
def abtd(m: Memory, t: Transition, p: Parameters) -> None:
    """ζ is how far action-dependent bootstrapping goes from one-step updates."""
    xi = 2 * p.zeta * t.xi_zero + (2 * p.zeta - 1).at_least(0) * (t.xi_max - 2 * t.xi_zero)
    nu_last = xi.at_most(1 / t.pi_last.at_least(t.mu_last))
    cut_trace_update(m, t, p, cut=nu_last * t.pi_last)


def gather(m: Memory, t: Transition) -> None:
    """A += z(x − γ′x′)ᵀ;  b += rz. Sums have the same solution as means."""
    m.A.add_outer(m.z, t.x - t.x_next * t.gamma_next)
    m.b += t.reward * m.z


@least_squares
@rule("z b", lmbda=LAMBDA)
def lstd(m: Memory, t: Transition, p: Parameters) -> None:
    trace(m, t, p)
    gather(m, t)


@least_squares
@rule("z b", scalars="F", lmbda=LAMBDA, beta=FOLLOW_ON_DECAY)
def lsetd(m: Memory, t: Transition, p: Parameters) -> None:
    emphatic_trace(m, t, p, decay=t.continuing * p.beta)
    gather(m, t)


@rule("k u", alpha=ALPHA, eta=ETA, beta=Parameter(0.001, NonNegative))
def gem_etd(m: Memory, t: Transition, p: Parameters) -> None:
    """Zhang, Liu, Yao and Whiteson (arXiv 1911.04384): u·x is a learned emphasis, which β regularises."""
    emphasis, carried, expected = m.u @ t.x, t.gamma_next * t.rho, m.k @ t.x_next
    m.w += p.alpha * emphasis * t.rho * td_error(t, m.w) * t.x
    m.k += p.alpha * p.eta * (1 + carried * emphasis - m.u @ t.x_next - expected) * t.x_next
    m.u += p.alpha * p.eta * (expected * (t.x_next - t.x * carried) - p.beta * m.u)


def true_online_update(m: Memory, t: Transition, p: Parameters, emphasis: Scalar) -> None:
    """van Seijen and others (arXiv 1512.04087). With c = ργλ and s = αρM, and `old` the last step's w·x′:

    z ← cz + s(1 − c z·x)x;  w += δz + (w·x − old)(z − sx)
    """
    decay, step, w = t.rho * t.gamma * p.lmbda, p.alpha * t.rho * emphasis, m.w
    m.z = decay * m.z + step * (1 - decay * (m.z @ t.x)) * t.x
    m.w += td_error(t, w) * m.z + (w @ t.x - m.old) * (m.z - step * t.x)
    m.old = w @ t.x_next


@rule("z", scalars="old", alpha=ALPHA, lmbda=LAMBDA)
def true_online_td(m: Memory, t: Transition, p: Parameters) -> None:
    true_online_update(m, t, p, emphasis=1)


@rule("z", scalars="old F", alpha=ALPHA, lmbda=LAMBDA)
def true_online_etd(m: Memory, t: Transition, p: Parameters) -> None:
    """Sutton (arXiv 1507.07147)."""
    m.F = t.rho_last * t.gamma * m.F + 1
    true_online_update(m, t, p, emphasis=p.lmbda + (1 - p.lmbda) * m.F)


@rule("z u y v", scalars="old", alpha=ALPHA, lmbda=LAMBDA, eta=ETA)
def true_online_gtd(m: Memory, t: Transition, p: Parameters) -> None:
    """van Hasselt, Mahmood and Sutton (UAI 2014). u is the plain trace, and y is v's."""
    delta, decay, step = td_error(t, m.w), t.rho_last * t.gamma * p.lmbda, p.alpha * p.eta
    true_online_update(m, t, p, emphasis=1)
    m.u = (t.gamma * p.lmbda * m.u + t.x) * t.rho
    m.y = decay * m.y + step * (1 - decay * (m.y @ t.x)) * t.x
    m.w -= p.alpha * (m.v @ m.u) * correction(t, p)
    m.v += t.rho * delta * m.y - step * (m.v @ t.x) * t.x


RULES = {name: value for name, value in dict(globals()).items() if isinstance(value, Rule)}
