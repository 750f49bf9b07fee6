agent: ppo
env: cartpole
buffer: solo_rollout
