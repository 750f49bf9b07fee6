"""The help text. It is written out, not composed, so that it appears at once."""

from typing import NamedTuple


class Command(NamedTuple):
    function: str
    synopsis: str
    summary: str
    details: str = ""

    def help(self) -> str:
        return f"usage: {self.synopsis}\n\n{self.summary}\n{self.details}".rstrip()


COMMANDS = {
    "resume": Command(
        "resume:run",
        "rlrun resume DIR [KEY=VALUE ...]",
        "Continue a run or a sweep in place.",
        """
  steps=N  episodes=N      extend it
  label  tracker  stop.*  checkpoint.*  log_every  device  threads  import_path  env.isolate
  eval.mode  eval.every  eval.episodes  eval.seed  eval.deterministic  eval.pace
  hydra/launcher=NAME  hydra.launcher.*  hydra.sweeper.n_trials  hydra.sweeper.confirm   (sweeps)""",
    ),
    "rerun": Command(
        "train:rerun",
        "rlrun rerun DIR [KEY=VALUE ...]",
        "Start a run, or a whole sweep, anew from what it stored.",
        """
  Any key can change, such as seed=1; agent=, env= and buffer= replace that whole group.
  -m sweeps from that config, and --cfg job shows it.
  code=recorded uses the copies of your modules that are in the record.""",
    ),
    "eval": Command(
        "evaluate:run",
        "rlrun eval DIR [KEY=VALUE ...]",
        "Evaluate a run, a checkpoint file, or a sweep's best point.",
        """
  checkpoint=latest|best   which of a run's checkpoints; the best plays fresh episodes
  eval.episodes=N  eval.seed=N  eval.deterministic=BOOL
  env.KEY=VALUE            other env options, such as env.n_evaders=60
  video=FILE.gif|FILE.mp4  film the first episode, or the first video_episodes=N
  trace=FILE.npz           save each step's observations, actions, rewards and recurrent states
  eval.opponents={A:PLAYER} who plays a team's group A: random, a run, or module:function
  eval.lesion=[UNITS]      hold these units of the cell at zero
  eval.push.step=N         add a vector to the cell's state at that step; also eval.push.size and .direction""",
    ),
    "match": Command(
        "match:run",
        "rlrun match PLAYER PLAYER... [...]",
        "Play each against each, from every side, in the first run's env.",
        """A PLAYER is a team's run or checkpoint, random, or module:function.

  checkpoint=latest|best   which of each run's checkpoints
  eval.episodes=N          for each pair and side; by default 100
  eval.seed=N  eval.deterministic=BOOL  env.KEY=VALUE
  env=NAME                 where no player is a run
  sides={NAME:[AGENTS],…}  in place of the rivals that were found
  out=DIR                  where the table and the figure go; by default outputs/matches/DATE""",
    ),
    "activity": Command(
        "activity:run",
        "rlrun activity DIR by=KEY [...]",
        "Draw a recurrent network's activity, by that key of info.",
        """It takes the eval.* and env.* keys of `rlrun eval`, and plays 64 episodes.

  align=KEY  align=KEY:N   time 0 is where that key of info first is not 0, or is N
  recordings=FILE.npz      compare with these neurons, whose first entry is at the time start=N
  hold=N  searches=N       seek fixed points under the input of that time, from so many states; 0 for none
  lesions=N                random choices of units to silence, for each share; 0 for none
  checkpoint=latest|best   which of a run's checkpoints
  out=DIR                  where; by default activity/ in the run's folder""",
    ),
    "report": Command(
        "report:run",
        "rlrun report DIR... [KEY=VALUE ...]",
        "Compare runs and sweeps in report.html, in the first DIR.",
        """Each figure and table is also written to report/ beside it.

  metric=NAME              compare by this, such as one of env.metrics
  smooth=N                 draw curves as a moving mean over N points; N is odd
  width=3.3  height=2.5    each figure's size, in inches""",
    ),
    "runs": Command("runs:run", "rlrun runs [DIR...]", "List the runs and sweeps in DIR, by default outputs."),
    "export": Command(
        "export:run",
        "rlrun export DIR [KEY=VALUE ...]",
        "Write the policy as ONNX (one agent) or a SavedModel (teams).",
        """
  checkpoint=latest|best   which of a run's checkpoints
  out=PATH                 where; by default in the run's folder
  trust_code=true          import the code of your own that the run names""",
    ),
    "list": Command("listing:run", "rlrun list", "Show the agents, envs, buffers and experiments."),
}


def usage() -> str:
    commands = "\n".join(f"  {command.synopsis:<37}{command.summary}" for command in COMMANDS.values())
    return f"""rlrun: config-driven reinforcement-learning experiments.

  {"rlrun [KEY=VALUE ...]":<37}Train; by default agent=lstm_sac env=pendulum.
  {"rlrun -m [KEY=A,B,C ...]":<37}Sweep, on all cores.
{commands}

Examples:
  rlrun agent=lstm_sac env=gym env.id=CartPole-v1 steps=1e5 seed=1
  rlrun agent=pursuit env=pursuit
  rlrun -m agent=td,gtd env=collision alpha=2^-10..2^0 lmbda=0,0.5,0.9
  rlrun experiment=collision_study
  rlrun experiment=compare env=gym env.id=CartPole-v1

Common keys:
  agent  env  buffer  experiment  seed  steps  runs  label  tracker  device  threads  init_from
  eval.every  eval.episodes  eval.deterministic  eval.mode  checkpoint.every  checkpoint.keep
  eval.metric  eval.env.KEY  stop.target  stop.seconds  hydra.run.dir  hydra.sweep.dir
  env.id  env.kwargs.KEY  env.wrappers  env.metrics  env.action_mask  env.copies  env.batched  env.isolate

Flags:
  {"--cfg job":<37}Print every key and its value; do not run.
  {"--config-dir DIR":<37}Add your own agent/, env/, buffer/ and experiment/ files.
  {"--hydra-help":<37}Hydra's other flags, tab completion among them.

Exit status: 0 done; 1 a run failed; 2 bad input, nothing started; 130 or 143 stopped, after saving."""
