"""Flax NNX networks. Every classifier maps `[batch, samples]` to logits."""
