import math
import os
import random
import subprocess
import sys
from math import sqrt
from random import gauss

import numpy as np
import pytest
from numpy.random import rand

import optimist as op
from optimist.compiler.linking import check_no_external_randomness, propagates_nan
from optimist.maths import draws
from optimist.policies.catalogue import CATALOGUE
from optimist.policies.problem_spec import ProblemSpec

GENERATOR = np.random.default_rng(1)


def draw_noise():
    return random.random()


def import_random_locally():
    import random as local_random

    return local_random.gauss()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: np.random.normal(), r"module numpy\.random"),
        (lambda: rand(), r"module numpy\.random"),
        (lambda: GENERATOR.normal(), r"module numpy\.random"),
        (lambda: gauss(), "module random"),
        (lambda: 1 + draw_noise(), r"draw_noise \(.*test_linking.py, line \d+\) .*module random"),
        (import_random_locally, "module random"),
    ],
)
def test_external_randomness_is_rejected(function, message):
    with pytest.raises(op.OptimistError, match=message):
        check_no_external_randomness(function)


def test_keyed_draws_are_accepted():
    assert check_no_external_randomness(lambda random: np.exp(draws.normal(random))) is None


def clip_to_positive(value):
    return value if value > 0 else 0.0


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (lambda mean, random: mean + sqrt(abs(draws.normal(random))), True),
        (lambda random: np.exp(draws.student(random, 2)) * math.log(2), True),
        (lambda random: max(0.0, draws.normal(random)), False),
        (lambda random: 1.0 * (draws.normal(random) > 0), False),
        (lambda random: math.floor(draws.normal(random)), False),
        (lambda random: clip_to_positive(draws.normal(random)), False),
        (
            CATALOGUE["thompson"](family="normal")
            .bind(ProblemSpec(2, None, 0, 1))
            .definition.function,
            True,
        ),
    ],
)
def test_nan_propagation_is_detected(formula, expected):
    assert propagates_nan(formula) is expected


def test_linking_and_checking_plain_functions_does_not_load_numpy():
    script = """
import sys
from optimist.compiler import linking, machine
from optimist.maths import draws
linking.check_no_external_randomness(draws.beta)
print(linking.link_function(draws.chi_squared, {draws.gamma: lambda key, shape: shape})(1, 4))
print("numpy" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["4.0", "False"]


LAZY_IMPORT_SCRIPT = """
lazy import math
lazy from math import sqrt
lazy from optimist.maths import draws
import optimist as op

def index(mean, pulls, t, random):
    return mean + sqrt(math.log(t) / pulls) + 1e-3 * draws.normal(random)

print(op.simulate([0.9, 0.1], index, 200, 2, seed=1)["index"].best_share)
"""


@pytest.mark.parametrize("mode", ["normal", "all"])
def test_formula_may_use_lazy_imports(mode, tmp_path):
    (tmp_path / "script.py").write_text(LAZY_IMPORT_SCRIPT)
    environment = os.environ | {"PYTHON_LAZY_IMPORTS": mode}
    output = subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment)
    assert float(output) > 0.8
