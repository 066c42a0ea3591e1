"""Learning the cheapest path through a network from noisy link costs.

`combinatorial_ucb` implements one round. The live `router` interprets it, and `study` compiles it.
"""
