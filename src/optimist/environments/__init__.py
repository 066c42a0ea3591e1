"""Environments: the sources of a simulated policy's rewards."""
