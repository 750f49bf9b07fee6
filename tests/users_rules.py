"""Rules as users write them, some of them wrongly."""

import math
import random

import numpy as np

import rlrun
from rlrun.linear import rules


def error(m, t):
    return t.reward + t.gamma_next * (m.w @ t.x_next) - m.w @ t.x


@rlrun.rule(vectors="z", alpha=0.01, lmbda=0.5)
def replacing(m, t, p):
    m.z = t.rho * rlrun.where(t.x != 0, t.x, t.gamma * p.lmbda * m.z)
    m.w += p.alpha * error(m, t) * m.z


@rlrun.rule(vectors="beta h", scalars="size", alpha=0.01, theta=0.05)
def own_step_sizes(m, t, p):
    delta = t.rho * error(m, t)
    m.beta += p.theta * delta * t.x * m.h
    steps = p.alpha * m.beta.exp()
    m.size = (steps * t.x**2).sum().at_least(1) + abs(m.h).max() / 100
    m.w += steps / m.size * delta * t.x
    m.h = m.h * (1 - steps * t.x * t.x).at_least(0) + steps * delta * t.x


@rlrun.rule(vectors="z", alpha=0.01)
def never_forgets(m, t, p):
    m.z = 0.7 * m.z + t.x
    m.w += p.alpha * t.rho * error(m, t) * m.z


@rlrun.rule(alpha=0.01)
def shrinks(m, t, p):
    m.w = 0.999 * m.w + p.alpha * t.rho * error(m, t) * t.x


@rlrun.rule(alpha=0.01)
def reads_its_norm(m, t, p):
    m.w += p.alpha * t.rho * error(m, t) / (1 + m.w @ m.w) * t.x


@rlrun.rule(scalars="count", alpha=0.1)
def counts(m, t, p):
    m.count += 1
    m.w += p.alpha / np.sqrt(m.count) * t.rho * error(m, t) * t.x


def attempt(body):
    return rlrun.rule(vectors="z", scalars="F", alpha=0.1)(body)


@attempt
def branches(m, t, p):
    if t.rho == 0:
        m.z = 0


@attempt
def takes_the_least(m, t, p):
    m.w += p.alpha * min(t.rho, 1) * t.x


@attempt
def uses_math(m, t, p):
    m.w += math.sqrt(p.alpha) * t.x


@attempt
def uses_numpy(m, t, p):
    m.w += p.alpha * np.clip(t.x, 0, 1)


@attempt
def picks(m, t, p):
    m.w[0] += p.alpha


@attempt
def misspells(m, t, p):
    m.w += p.alpha * t.rewards * t.x


@attempt
def keeps_more(m, t, p):
    m.trace = t.x


@attempt
def mixes_kinds(m, t, p):
    m.F = t.x


@attempt
def draws(m, t, p):
    m.w += p.alpha * random.random() * t.x


@attempt
def returns(m, t, p):
    return m.w + p.alpha * t.x


@attempt
def ignores_alpha(m, t, p):
    m.w += t.x


undecorated, like_gtd = error, rlrun.rule("z v", alpha=0.01, lmbda=0.5, eta=2)(rules.gtd)
