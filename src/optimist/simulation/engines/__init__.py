"""Kernel templates that simulate a chunk of runs. Given the same rewards, all choose alike."""
