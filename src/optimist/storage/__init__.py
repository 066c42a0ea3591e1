"""Where live bandits keep their state and decisions: memory, SQLite or PostgreSQL.

A store has no bandit logic. For each bandit it holds a snapshot, a journal of the changes since
that snapshot, and a log with one record for each decision.
"""
