"""Offline evaluation: advice from totals, and replay of policies on a log."""
