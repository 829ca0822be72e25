"""What the tests of fake-data studies share."""

import numpy as np
from examples import MEAN, Y
from montecarlo import SIGMAS

import ppc_widgets as ppc

MEAN_MODEL = ppc.Model(MEAN, {"y": Y})


def assert_binomial_fraction(fraction, expected, run_count):
    assert abs(fraction - expected) <= SIGMAS * np.sqrt(expected * (1 - expected) / run_count)
