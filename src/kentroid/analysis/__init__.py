"""From a table to named segments: one code path behind `cluster()` and the command."""

from kentroid.analysis.result import Result, cluster
from kentroid.analysis.segmenter import Segmenter, load

__all__ = ["Result", "Segmenter", "cluster", "load"]
