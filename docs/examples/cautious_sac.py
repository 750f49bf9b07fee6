"""SAC with one loss changed: the actor shuns actions on which the two critics disagree."""

import rlrun


class CautiousSac(rlrun.Sac):
    caution: float = 1.0

    def actor_loss(self, batch):
        action, entropy = self.propose(batch)
        first, second = self.q(batch, action)
        value = (first + second) / 2 - self.caution * (first - second).abs()
        return -(value + self.alpha * entropy).mean()
