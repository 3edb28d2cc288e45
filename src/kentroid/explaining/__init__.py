"""Explaining: the profiles, names and verdicts of a clustering's segments, gathered as `Findings`."""
