"""`Bandit` over HTTP. This layer authorises, validates and schedules calls; `Bandit` decides."""
