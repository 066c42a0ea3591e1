"""Regret bounds, and the reward models that they share with best-arm identification."""
