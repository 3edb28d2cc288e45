"""Line charts in Matplotlib: the evidence for k, and the fall of inertia."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kentroid.core.steps import Step
from kentroid.views import palette
from kentroid.views.curve import finite
from kentroid.views.figures import WholeLabels, axes, headline, label_axes
from kentroid.views.wording import figure


class ScoredCounts(Protocol):
    """What `choose_k` found."""

    @property
    def k(self) -> int: ...
    @property
    def runners_up(self) -> Sequence[int]: ...
    @property
    def scores(self) -> Mapping[int, float]: ...
    @property
    def inertia(self) -> Mapping[int, float]: ...
    @property
    def reason(self) -> str: ...


def draw_evidence(choice: ScoredCounts, ax: Axes | None = None) -> Axes:
    """Each k's score, with the chosen k and its runners-up marked, over the inertia in grey."""
    ax = axes(ax, (7.0, 4.6))
    scores = finite(choice.scores)
    inertia = finite(choice.inertia)
    blue = palette.colour(0)
    runners = {k: scores[k] for k in choice.runners_up if k in scores}
    marks = ax.plot(list(scores), list(scores.values()), "o-", color=blue, markersize=4, label="score")
    marks.append(ax.axvline(choice.k, color=palette.INK, linestyle=":", linewidth=1.2, label="chosen"))
    if choice.k in scores:
        ax.plot(choice.k, scores[choice.k], "o", color=palette.INK, markersize=10)
    if runners:
        marks += ax.plot(list(runners), list(runners.values()), "o", c=blue, mfc="white", ms=8, label="runner-up")
    label_axes(ax, "Number of clusters, k", "Score (higher is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))

    behind = ax.twinx()
    marks += behind.plot(list(inertia), list(inertia.values()), "--", color=palette.GREY, label="inertia")
    behind.set_ylabel("Inertia", color=palette.MUTED)
    behind.set_ylim(bottom=0)
    behind.yaxis.set_major_formatter(WholeLabels())
    behind.tick_params(colors=palette.MUTED)
    behind.spines[["top", "left", "bottom"]].set_visible(False)
    ax.set_zorder(behind.get_zorder() + 1)
    ax.patch.set_visible(False)
    ax.legend(handles=marks, fontsize=8.5)
    headline(ax, f"Why k = {choice.k}", choice.reason)
    return ax


def draw_convergence(steps: Sequence[Step], converged: bool, ax: Axes | None = None) -> Axes:
    """The inertia at each step, with the search's jumps marked."""
    ax = axes(ax, (7.0, 4.2))
    inertia = [step.inertia for step in steps]
    ax.plot(range(len(steps)), inertia, "o-", color=palette.colour(0), markersize=4 if len(steps) <= 60 else 0)
    if jumps := [at for at, step in enumerate(steps) if step.kind == "jump"]:
        label = "the search moved some centres"
        ax.plot(jumps, [inertia[at] for at in jumps], "D", color=palette.colour(1), markersize=5, label=label)
        ax.legend(fontsize=8.5)
    label_axes(ax, "Step", "Inertia")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    title = f"{'Converged' if converged else 'Stopped before converging'} at step {len(steps) - 1}"
    headline(ax, title, f"Inertia went from {figure(inertia[0])} to {figure(inertia[-1])}.")
    return ax
