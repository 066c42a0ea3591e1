"""Best-arm identification (pure exploration) methods."""
