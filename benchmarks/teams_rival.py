"""BenchMARL, with its own defaults, on simple_spread. It prints the greedy return per agent after each batch.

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
from torchrl.envs import ExplorationType, PettingZooWrapper, set_exploration_type

EPISODES, CYCLES = 50, 25


def make_env() -> PettingZooWrapper:
    """Its own loader looks for MPE where PettingZoo used to keep it."""
    return PettingZooWrapper(simple_spread_v4.parallel_env(), return_state=True, categorical_actions=True)


class Timer(Callback):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.began, self.steps = seconds, time.process_time(), 0

    def on_batch_collected(self, batch) -> None:
        self.steps += batch.numel()

    def on_train_end(self, training_td, group: str) -> None:
        spent, experiment = time.process_time() - self.began, self.experiment
        with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
            episodes = [experiment.test_env.rollout(CYCLES, experiment.policy) for _ in range(EPISODES)]
        score = CYCLES * torch.stack([episode["next", group, "reward"] for episode in episodes]).mean()
        print(f"{self.steps:,} steps, {spent:.0f} s: {score:.1f}", flush=True)
        # Evaluation's time does not count.
        self.began = time.process_time() - spent
        if spent > self.seconds:
            raise SystemExit


if __name__ == "__main__":
    torch.set_num_threads(1)
    task, config = PettingZooTask.SIMPLE_SPREAD.get_from_yaml(), ExperimentConfig.get_from_yaml()
    task.config["max_cycles"] = CYCLES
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
