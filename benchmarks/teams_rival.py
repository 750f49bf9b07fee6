"""BenchMARL, with its own defaults, on simple_spread. It prints the mean return per agent of each batch.

usage: teams_rival.py mappo|vdn|qmix SEED SECONDS

It needs `pip install benchmarl mpe2`, best in an environment of its own, since that chooses its own PyTorch.
"""

import sys
import tempfile
import time

import torch
from benchmarl.algorithms import algorithm_config_registry
from benchmarl.environments import PettingZooTask
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from mpe2 import simple_spread_v4
from torchrl.envs import PettingZooWrapper


def make_env() -> PettingZooWrapper:
    """Its own loader looks for MPE where PettingZoo used to keep it."""
    return PettingZooWrapper(simple_spread_v4.parallel_env(), return_state=True, categorical_actions=True)


class Timer(Callback):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.began, self.steps = seconds, time.process_time(), 0

    def on_batch_collected(self, batch) -> None:
        self.steps, spent = self.steps + batch.numel(), time.process_time() - self.began
        returns = batch["next", "agent", "episode_reward"][batch["next", "done"].squeeze(-1)]
        print(f"{self.steps:,} steps, {spent:.0f} s: {returns.mean():.1f}", flush=True)
        if spent > self.seconds:
            raise SystemExit


if __name__ == "__main__":
    torch.set_num_threads(1)
    task, config = PettingZooTask.SIMPLE_SPREAD.get_from_yaml(), ExperimentConfig.get_from_yaml()
    task.config["max_cycles"] = 25
    type(task).get_env_fun = lambda *_, **__: make_env
    with tempfile.TemporaryDirectory() as config.save_folder:
        config.prefer_continuous_actions, config.evaluation, config.loggers, config.create_json = (
            False,
            False,
            [],
            False,
        )
        models = {"model_config": MlpConfig.get_from_yaml(), "critic_model_config": MlpConfig.get_from_yaml()}
        seed, timer = int(sys.argv[2]), Timer(float(sys.argv[3]))
        algorithm = algorithm_config_registry[sys.argv[1]].get_from_yaml()
        Experiment(task, algorithm, seed=seed, config=config, callbacks=[timer], **models).run()
