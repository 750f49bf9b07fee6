"""The rule of a stored run. An edit would make that run refuse to resume."""

import rlrun


@rlrun.rule(vectors="z", alpha=0.01, lmbda=0.5, limit=1.5)
def capped(m, t, p):
    delta = t.reward + t.gamma_next * (m.w @ t.x_next) - m.w @ t.x
    m.z = (t.gamma * p.lmbda * m.z + t.x) * t.rho.at_most(p.limit)
    m.w += p.alpha * delta * m.z
