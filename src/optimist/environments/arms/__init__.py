"""Reward distributions: parametric families, recorded rewards and arms that change."""
