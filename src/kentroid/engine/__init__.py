"""Fitting and using centres, on numbers as they are."""

from kentroid.engine.fitting import Fit, fit
from kentroid.engine.model import Model

__all__ = ["Fit", "Model", "fit"]
