"""Strategies that discard old rewards, for arms whose means change."""
