"""Fits the constants of the step time to measured GPUs, and scores the result."""
