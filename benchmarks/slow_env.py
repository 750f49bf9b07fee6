"""Steps a second with an env that waits 10 ms a step: one copy, and eight isolated ones. Start-up is left out."""

import time

import gymnasium
from common import summary, train

STEPS = 3000


class Waiting(gymnasium.Wrapper):
    def step(self, action):
        time.sleep(0.01)
        return self.env.step(action)


def speed(name: str, overrides: str) -> float:
    env = "agent=sac env=gym env.id=Pendulum-v1 env.wrappers=[slow_env.Waiting] import_path=[benchmarks]"
    folder, _ = train(name, f"{env} steps={STEPS} eval.mode=off {overrides}")
    return STEPS / summary(folder)["train_seconds"]


if __name__ == "__main__":
    for name, learning in (("collecting", f"agent.warmup_steps={STEPS + 1}"), ("learning", "agent.warmup_steps=100")):
        one, eight = speed(f"{name}-1", learning), speed(f"{name}-8", f"{learning} env.copies=8 env.isolate=true")
        print(f"{name}: {one:.0f} and {eight:.0f} steps a second, {eight / one:.1f} times as fast", flush=True)
