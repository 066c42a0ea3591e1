"""Compare trial designs: adaptive allocation helps more patients, but costs power and adds bias."""

from math import sqrt
from random import Random
from statistics import NormalDist, fmean, quantiles
from typing import NamedTuple

import optimist as op

CONTROL_RATE, TREATMENT_RATE, PATIENT_COUNT = 0.3, 0.55, 120
DESIGNS = {
    "equal": {"policy": "uniform"},
    "ucb1": {"policy": "ucb1"},
    "auto": {"policy": "auto"},
    "auto, floor 0.2": {"policy": "auto", "floor": 0.2},
}


class TrialResult(NamedTuple):
    recovery_count: int
    estimated_effect: float
    z_score: float  # with the pooled standard error


def run_trial(design, recovery_rates, seed):
    bandit = op.Bandit(recovery_rates, **design, horizon=PATIENT_COUNT, seed=seed)
    rng = Random(seed)
    outcomes = {arm: [] for arm in recovery_rates}
    for _ in range(PATIENT_COUNT):
        decision = bandit.select()
        recovered = rng.random() < recovery_rates[decision.arm]
        outcomes[decision.arm].append(recovered)
        bandit.reward(decision.id, recovered)

    control, treated = outcomes["control"], outcomes["treatment"]
    effect, pooled_rate = fmean(treated) - fmean(control), fmean(control + treated)
    standard_error = sqrt(pooled_rate * (1 - pooled_rate) * (1 / len(control) + 1 / len(treated)))
    return TrialResult(sum(control + treated), effect, effect / standard_error)


def evaluate_design(design, trial_count):
    """Simulate `design` with an effective treatment, and under the null hypothesis."""
    rates = {"control": CONTROL_RATE, "treatment": TREATMENT_RATE}
    null_rates = {"control": CONTROL_RATE, "treatment": CONTROL_RATE}
    trials = [run_trial(design, rates, seed) for seed in range(trial_count)]
    null_seeds = range(trial_count, 2 * trial_count)
    null_scores = [abs(run_trial(design, null_rates, seed).z_score) for seed in null_seeds]
    nominal_threshold = NormalDist().inv_cdf(0.975)
    calibrated_threshold = quantiles(null_scores, n=20)[-1]
    true_effect = TREATMENT_RATE - CONTROL_RATE
    return {
        "patients helped": fmean(trial.recovery_count for trial in trials),
        "power": fmean(trial.z_score > nominal_threshold for trial in trials),
        "false positives": fmean(score > nominal_threshold for score in null_scores),
        "power at true 5%": fmean(trial.z_score > calibrated_threshold for trial in trials),
        "bias of effect": fmean(trial.estimated_effect for trial in trials) - true_effect,
    }


def main(trial_count=2_000):
    results = {name: evaluate_design(design, trial_count) for name, design in DESIGNS.items()}
    print(f"{'':18}", *(f"{name:>16}" for name in results))
    for metric in results["equal"]:
        print(f"{metric:18}", *(f"{metrics[metric]:16.3f}" for metrics in results.values()))
    return results


if __name__ == "__main__":
    main()
