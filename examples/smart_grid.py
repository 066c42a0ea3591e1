"""Route a smart grid's readings, where switchgear interferes with radio and energy has a cost."""

from random import Random

import optimist as op

COST_WEIGHTS = {"delay": 1, "loss": 40, "energy": 0.5}  # in milliseconds per unit
RADIO = {"delay": 3, "loss": 0.02, "energy": 4, "interference": 0.05}
YARD_RADIO = {"delay": 2, "loss": 0.01, "energy": 2, "interference": 0.3}
POWER_LINE = {"delay": 12, "loss": 0.05, "energy": 1, "interference": 0.05}
FIBRE = {"delay": 1, "loss": 0, "energy": 6, "interference": 0}
CELLULAR = {"delay": 30, "loss": 0.01, "energy": 20, "interference": 0}
GRID = [
    ("meter", "transformer", YARD_RADIO),
    ("transformer", "switchyard", YARD_RADIO),
    ("switchyard", "substation", YARD_RADIO),
    ("meter", "pole", RADIO),
    ("pole", "solar farm", RADIO),
    ("pole", "transformer", RADIO),
    ("solar farm", "switchyard", RADIO),
    ("solar farm", "substation", RADIO),
    ("transformer", "substation", POWER_LINE),
    ("substation", "control", FIBRE),
    ("meter", "control", CELLULAR),
]


def simulate_routing(run_count):
    """Compare routing strategies in simulation, under intermittent interference."""
    return op.route(
        GRID, "meter", "control", COST_WEIGHTS, runs=run_count, bursts="interference", seed=1
    )


def route_packets(packets_per_phase=600):
    """Return a live router's best route before, during and after a burst of interference."""
    router, rng = op.Router(GRID, cost=COST_WEIGHTS), Random(1)
    link_types = {frozenset(endpoints): link_type for *endpoints, link_type in GRID}

    def measure_link(link, in_burst):
        link_type = link_types[frozenset(link)]
        attempt_count = 5 if in_burst and "switchyard" in link else 1
        return {
            "delay": attempt_count * link_type["delay"] * rng.uniform(0.5, 1.5),
            "loss": rng.random() < attempt_count * link_type["loss"],
            "energy": attempt_count * link_type["energy"],
        }

    routes = {}
    for phase in ("calm", "burst", "after"):
        for _ in range(packets_per_phase):
            route = router.select("meter", "control")
            router.observe(route, [measure_link(link, phase == "burst") for link in route.links])
        routes[phase] = router.best("meter", "control")
    return routes


def main(run_count=100):
    study, routes = simulate_routing(run_count), route_packets()
    print(study, end="\n\n")
    for phase, route in routes.items():
        print(f"{phase:6} {route}")
    return study, routes


if __name__ == "__main__":
    main()
