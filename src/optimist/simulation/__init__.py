"""Simulation of policies on known arms: the experiment, its engines, and its result."""
