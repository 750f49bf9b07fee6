"""The twin critics.

What a twin predicts for an action has an axis k. With one atom, that is the value itself. With more, it is the logits
of a distribution of returns over atoms that lie evenly from −limit to limit (Bellemare, Dabney and Munos 2017).
"""

import torch
from torch import Tensor, nn

from rlrun.agents.sac.config import RecurrentSac, RnnSac, Sac
from rlrun.networks.encoder import Actor, Encoder, RecurrentEncoder
from rlrun.networks.heads import Heads

_TILT = 5.0
"""With several atoms, an advantage of 1 adds this to the highest one's logit."""


class Critics(nn.Module):
    """Twin Q heads on one encoder. The current action goes to the heads, never into the history."""

    def __init__(self, config: Sac, actor: Actor) -> None:
        super().__init__()
        self.discrete, size, actions = actor.discrete, actor.encoder.feature_size, actor.action_size
        self.atoms, self._dueling = config.atoms_for(self.discrete), config.dueling
        self.encoder = Encoder(actor.encoder.output_size if config.shares_encoder else size)
        if isinstance(config, RecurrentSac) and not (isinstance(config, RnnSac) or config.shared_encoder):
            self.encoder = RecurrentEncoder(config, size, actions)
        inputs, outputs = actions, self.atoms
        if self.discrete:
            inputs, outputs = 0, self.atoms + actions if self._dueling else self.atoms * actions
        self.head = Heads(2, [self.encoder.output_size + inputs, *config.layers, outputs], config.layer_norm)
        self.places = nn.Buffer(torch.linspace(-1, 1, self.atoms), persistent=False)

    def predict(self, encoded_bf: Tensor, action_ba: Tensor, frozen: bool = False) -> Tensor:
        """For a continuous action, shaped (2, batch, atoms)."""
        return self.head.forward(torch.cat([encoded_bf, action_ba], dim=-1), frozen)

    def predict_each(self, encoded_bf: Tensor) -> Tensor:
        """For every discrete action, shaped (2, batch, actions, atoms).

        A dueling head (Wang et al. 2016) gives the state's prediction, and a number for each action that raises or
        lowers it. The gaps between actions are far smaller than values, and would else drown in the values' errors.
        """
        output = self.head.forward(encoded_bf)
        if not self._dueling:
            return output.reshape(*output.shape[:2], -1, self.atoms)
        state_cbk, advantage_cba = output[..., : self.atoms], output[..., self.atoms :]
        advantage_cba = advantage_cba - advantage_cba.mean(dim=-1, keepdim=True)
        if self.atoms == 1:
            return (state_cbk + advantage_cba)[..., None]
        return torch.addcmul(state_cbk[:, :, None], advantage_cba[..., None], self.places, value=_TILT)

    def value(self, prediction: Tensor, limit: float) -> Tensor:
        """Q, from predictions with any leading axes."""
        return prediction.squeeze(-1) if self.atoms == 1 else prediction.softmax(dim=-1) @ (limit * self.places)

    def judge(self, encoded_bf: Tensor, proposal_ba: Tensor, limit: float, lower: bool) -> tuple[Tensor, Tensor]:
        """The value of the actor's proposal, and if there are several atoms, the probability of each.

        A continuous actor gets the `lower` twin, or else their mean. A discrete one always gets their mean
        (Zhou et al. 2022): the lower makes it shun the unfamiliar states where they disagree.
        """
        prediction = self.predict_each(encoded_bf) if self.discrete else self.predict(encoded_bf, proposal_ba)
        if self.atoms > 1:
            prediction = prediction.softmax(dim=-1)
        if self.discrete:
            judged_bk = (prediction.mean(dim=0) * proposal_ba.exp()[..., None]).sum(dim=1)
        elif not lower:
            judged_bk = prediction.mean(dim=0)
        else:
            first_bk, second_bk = prediction.unbind()
            gap_bk = first_bk - second_bk
            is_lower_b1 = (gap_bk if self.atoms == 1 else gap_bk @ self.places[:, None]) < 0
            judged_bk = torch.where(is_lower_b1, first_bk, second_bk)
        return judged_bk.squeeze(-1) if self.atoms == 1 else judged_bk @ (limit * self.places), judged_bk
