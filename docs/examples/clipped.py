"""TD(λ) with clipped importance ratios."""

import rlrun


@rlrun.rule(vectors="z", alpha=0.01, lmbda=0.0, limit=2.0)
def clipped(m, t, p):
    delta = t.reward + t.gamma_next * (m.w @ t.x_next) - m.w @ t.x
    m.z = (t.gamma * p.lmbda * m.z + t.x) * t.rho.at_most(p.limit)
    m.w += p.alpha * delta * m.z
