"""`gallery`: simulations that test the claims of two texts on UCB."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from tqdm import tqdm

from optimist import checks
from optimist.errors import make_unknown_name_error
from optimist.report.base_result import BaseResult
from optimist.studies.exhibits import (
    arm_selection,
    exploration_parameters,
    regret_growth,
    variance_aware,
)
from optimist.studies.exhibits.exhibit import Exhibit
from optimist.studies.exhibits.runner import GalleryRunner

MAX_RUNS = 10_000
EXHIBIT_BUILDERS: Mapping[str, Callable[[GalleryRunner], Exhibit]] = frozendict(
    {
        "optimism": arm_selection.build_optimism_exhibit,
        "logarithmic": regret_growth.build_logarithmic_exhibit,
        "printed-bounds": regret_growth.build_printed_bounds_exhibit,
        "worst-gap": regret_growth.build_worst_gap_exhibit,
        "known-horizon": exploration_parameters.build_known_horizon_exhibit,
        "polynomial": exploration_parameters.build_polynomial_exhibit,
        "small-rho": exploration_parameters.build_small_rho_exhibit,
        "low-variance": variance_aware.build_low_variance_exhibit,
        "tuned": variance_aware.build_tuned_exhibit,
        "three-machines": arm_selection.build_three_machines_exhibit,
        "last-round": arm_selection.build_last_round_exhibit,
    }
)


@dataclass(frozen=True, repr=False, eq=False)
class Gallery(BaseResult):
    view = "gallery"

    exhibits: dict[str, Exhibit]
    runs: int
    seed: int

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                **{key: value for key, value in exhibit._asdict().items() if key != "panels"},
            }
            for name, exhibit in self.exhibits.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        results = [
            {**row, "panels": [asdict(panel) for panel in exhibit.panels]}
            for row, exhibit in zip(self.to_rows(), self.exhibits.values(), strict=True)
        ]
        return {"seed": self.seed, "runs": self.runs, "results": results}


def gallery(
    only: Iterable[str] | str | None = None,
    runs: int | float | str = 1_000,
    *,
    seed: int | str | None = 1,
    workers: int | None = None,
    progress: bool | None = None,
) -> Gallery:
    """Build the exhibits. The result's `report` method writes them as one HTML page.

    Args:
        only: The names of the exhibits to build; all by default.
        runs: The run count of each simulation. Exhibits about rare failures use a multiple of it.
    """
    names = list(dict.fromkeys([only] if isinstance(only, str) else only or EXHIBIT_BUILDERS))
    for name in names:
        if name not in EXHIBIT_BUILDERS:
            raise make_unknown_name_error("exhibit", name, EXHIBIT_BUILDERS)
    run_count = checks.parse_count("runs", runs, 2, MAX_RUNS)
    runner = GalleryRunner(run_count, checks.parse_seed(seed), workers)
    disable_progress = None if progress is None else not progress
    with tqdm(names, unit="exhibit", leave=False, disable=disable_progress) as progress_bar:
        exhibits = {name: EXHIBIT_BUILDERS[name](runner) for name in progress_bar}
    return Gallery(exhibits, run_count, runner.seed)
