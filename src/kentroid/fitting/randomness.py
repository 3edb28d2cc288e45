"""Random numbers that do not depend on the user's seed."""

import numpy as np

_FIXED_SEED = 0xD1B54A32D192ED03  # not one that people pick: draws must be unrelated to those behind generated data


def fixed_generator() -> np.random.Generator:
    """For what should depend on the table alone, such as k and the verdicts."""
    return np.random.default_rng(_FIXED_SEED)
