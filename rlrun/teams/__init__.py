"""Policy gradients for teams (TensorFlow)."""
