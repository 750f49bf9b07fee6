"""What a new run says of the choices that were made for its team."""

import textwrap

from rlrun.config.run import RunConfig
from rlrun.core.errors import warn
from rlrun.teams.envs.config import OutsideTeamEnv
from rlrun.teams.groups import in_words
from rlrun.teams.squad import Squad

_FEATURES_IN_WORDS = {
    "flat": "Observations are read as vectors; agent.features=cnn reads grids.",
    "cnn": "Pictures are read by a convolutional network; agent.features=flat does without.",
}


def introduction(config: RunConfig, squad: Squad) -> list[str]:
    agent, roster = squad.agent, squad.roster
    lines = []
    has_groups = len(roster.groups) > 1
    if has_groups or isinstance(config.env, OutsideTeamEnv):
        can_join = has_groups and len(roster.sides) == 1
        apart = " Each has its own policy and rewards; agent.groups=null makes them one team." * can_join
        lines.append(f"Groups: {in_words(roster.groups, roster.team)}.{apart}")
    if len(roster.sides) > 1:
        found = ", found from their rewards (agent.sides overrules that)" * (agent.sides == "auto")
        lines.append(f"Rivals{found}: {in_words(roster.sides, roster.team)}.")
    if len(roster.learning(roster.sides)) > 1 and config.eval.opponents is None:
        lines.append("The run is scored on each side in turn, against random players; eval.opponents names others.")
    if has_groups and agent.control == "central" and all(len(own) == 1 for own in roster.groups.values()):
        warn("Every agent is a group of its own, so agent.control=central joins none. Set agent.groups=null.")
    if agent.features == "auto":
        chosen = {name: model.inputs.features for name, model in squad.models.items()}
        kinds = dict.fromkeys(chosen.values())
        each = [f"{features} for {name}" for name, features in chosen.items()] if len(kinds) > 1 else kinds
        lines.append(f"Features: {', '.join(each)}. {' '.join(_FEATURES_IN_WORDS[kind] for kind in kinds)}")
    if agent.reads_everyone:
        sources = dict.fromkeys(model.inputs.critic_reads for model in squad.models.values())
        lines.append(f"The {'mixer' if agent.mixes_values else 'central critic'} reads {', or '.join(sources)}.")
    return [textwrap.fill(line, 120, subsequent_indent="  ") for line in lines]
