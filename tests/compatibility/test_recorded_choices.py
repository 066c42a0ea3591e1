"""With a seed, every policy makes the choices that it made in release 0.1.0."""

from functools import cache

import pytest
from support import release_scenarios as scenarios

read_expected = cache(scenarios.read_expected)


def check_choices(spec, interface):
    actual = scenarios.to_json_types(scenarios.CHOICE_RECORDERS[interface](spec))
    scenarios.assert_contains(actual, read_expected("expected-choices")[spec][interface])


@pytest.mark.parametrize("interface", ["advise", "replay", "bandit"])
@pytest.mark.parametrize("spec", scenarios.POLICY_SPECS)
def test_choices_match_the_release(spec, interface, interpreted_kernels):
    check_choices(spec, interface)


@pytest.mark.parametrize("spec", scenarios.POLICY_SPECS)
def test_first_simulated_runs_match_the_release(spec, interpreted_kernels):
    run_count, expected = 3, read_expected("expected-choices")[spec]["simulate"]
    for name, actual in scenarios.record_simulate_choices(spec, run_count).items():
        for field in ("pulls", "kept"):
            assert actual[field].tolist() == expected[name][field][:run_count]


@pytest.mark.parametrize("spec", ["auto", "thompson"])
def test_compiled_simulation_matches_the_release(spec):
    check_choices(spec, "simulate")
