"""Confidence sequences, intervals and verdicts: what observed rewards say about the arms."""
