"""Schemas of the prediction family's agents. A learner has only the parameters that its rule uses."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, create_model, model_validator

from rlrun.config.groups import PREDICTIONS, AgentConfig
from rlrun.config.schema import Count, Fraction, Natural, Positive, Real, Schema, reason_of
from rlrun.linear.declaration import Rule
from rlrun.linear.rules import RULES

_Decay = Annotated[Fraction, Field(lt=1)]
_USUAL_KINDS: dict[str, Any] = {"alpha": Positive, "lmbda": Fraction}


class PredictionAgent(AgentConfig):
    """`kind` names a rule in `rlrun.linear.rules`, whose parameters are its further keys."""

    needs = PREDICTIONS
    usual_objective = "auc"
    search_space: ClassVar = {
        "alpha": "tag(log,interval(0.0005,0.25))",
        "lmbda": "interval(0.0,0.95)",
        "zeta": "interval(0.0,0.95)",
        "eta": "tag(log,interval(0.06,16.0))",
    }
    rmspbe: bool = False
    """Also report the root mean squared projected Bellman error."""
    bins: Count = 100
    """Points on the learning curve that is kept for each setting."""
    keep_runs: bool = False
    """Also keep each repetition's own curve and scores."""
    keep_weights: bool = False
    """Also keep the weights at the end of each bin, averaged over repetitions, and draw them."""
    optimizer: Literal["sgd", "adagrad", "adam"] = "sgd"
    adam_beta1: _Decay = 0.99
    adam_beta2: _Decay = 0.999
    epsilon: Positive = 1e-8
    """What Adagrad and Adam add to the root that they divide by."""
    alpha_decay_steps: Natural = 0
    """After t updates the step sizes are divided by 1 + t / this; 0 keeps them constant."""

    @property
    def parameters(self) -> dict[str, float]:
        """The rule's own."""
        return {name: value for name, value in self if name not in UsersRule.model_fields}

    @model_validator(mode="after")
    def _optimizer_reads_its_keys(self) -> Self:
        for key, readers in (("adam_beta1", ["adam"]), ("adam_beta2", ["adam"]), ("epsilon", ["adagrad", "adam"])):
            if self.optimizer not in readers and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"agent.{key} is for agent.optimizer={' or '.join(readers)}")
        return self


class WithParameters(Schema):
    """Its other keys are a rule's parameters. Reading a stored config imports nothing."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _parameters_are_numbers(cls, values: Any) -> Any:
        numbers = {}
        for name in values.keys() - cls.model_fields.keys():
            adapter: Any = TypeAdapter(_USUAL_KINDS.get(name, Real), config=ConfigDict(allow_inf_nan=False))
            try:
                numbers[name] = adapter.validate_python(values[name])
            except ValidationError as error:
                raise ValueError(f"agent.{name}={values[name]}: {reason_of(error.errors()[0])}") from None
        return values | numbers


class UsersRule(PredictionAgent, WithParameters):
    naming_key, derived_keys = "rule", ("digest",)
    kind: Literal["rule"] = "rule"
    rule: str
    """module:function, for a function under `@rlrun.rule`."""
    digest: str | None = None
    """Of the rule's arithmetic. It is filled in, so that a run cannot go on with an edited rule."""


def _schema_of(name: str, rule: Rule) -> type[PredictionAgent]:
    fields: dict[str, Any] = {key: (one.kind or _USUAL_KINDS[key], one.default) for key, one in rule.parameters.items()}
    return create_model(name, __base__=PredictionAgent, **fields)


LEARNERS = {name: _schema_of(name, rule) for name, rule in RULES.items()} | {"rule": UsersRule}
