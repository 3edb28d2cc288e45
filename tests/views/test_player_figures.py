"""Each frame's inertia, counts and means, worked out again from the marks that the browser paints."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from kentroid import cluster
from kentroid.lessons import EXAMPLES, TEXTBOOK, animate_example
from kentroid.views import palette

# Steps through the frames, and records every mark: its shape, place, radius and colours.
RECORD = """() => {
  let marks = [];
  const addPath = Path2D.prototype.addPath;
  Path2D.prototype.addPath = function (shape, matrix) {
    const kind = shape === star ? "star" : shape === cross ? "cross" : "dot";
    this.mark = { kind, x: matrix.e, y: matrix.f, radius: matrix.a };
    return addPath.call(this, shape, matrix);
  };
  for (const method of ["fill", "stroke"]) {
    const paint = CanvasRenderingContext2D.prototype[method];
    CanvasRenderingContext2D.prototype[method] = function (path) {
      if (path.mark && !marks.includes(path.mark)) marks.push(Object.assign(path.mark, { canvas: this.canvas }));
      if (path.mark) path.mark[method] = this[method + "Style"];
      return paint.call(this, path);
    };
  }
  const slider = document.getElementById("slider");
  return Array.from({ length: Number(slider.max) + 1 }, (_, index) => {
    marks = [];
    slider.value = index;
    slider.dispatchEvent(new Event("input"));
    return [...document.querySelectorAll(".run")].map((run) => {
      const canvas = run.querySelector("canvas"), box = canvas.getBoundingClientRect();
      const ticks = (side, edge, size) => [...run.querySelectorAll(".tick." + side)].map(
        (tick) => [parseFloat(tick.style[edge]) / 100 * size, tick.textContent]);
      const text = (name) => run.querySelector(name).textContent;
      return {
        marks: marks.filter((mark) => mark.canvas === canvas).map(({ canvas, ...mark }) => mark),
        ticks: [ticks("across", "left", box.width), ticks("up", "top", box.height)],
        heading: text(".heading"), caption: text(".caption"), inertia: text(".inertia"), unit: text(".unit"),
      };
    });
  });
}"""


def number(text):
    return float(text.replace(",", "").replace("k", "e3").replace("\u2212", "-"))


class Picture:
    """One frame, in the units of its axes."""

    def __init__(self, frame):
        self.heading, self.caption, self.inertia, self.unit = map(frame.get, ["heading", "caption", "inertia", "unit"])
        self._lines = [np.polyfit(*np.array([(at, number(t)) for at, t in side]).T, 1) for side in frame["ticks"]]
        marks = frame["marks"]
        coloured = [mark for mark in marks if self._cluster(mark) is not None]
        dots = [mark for mark in coloured if mark["kind"] == "dot"]
        self.points = self._places(dots)
        self.labels = np.array([self._cluster(mark) for mark in dots], int)
        self.areas = np.array([mark["radius"] ** 2 for mark in dots])
        self.hollow = sum(mark["fill"] == "#ffffff" for mark in dots)
        self.crosses = sum(mark["kind"] == "cross" for mark in marks)
        self.colours = [self._cluster(mark) for mark in coloured if mark["kind"] != "star"]
        self.rings = sum(mark["kind"] == "dot" and "fill" not in mark for mark in marks)
        self.stars = self._places([mark for mark in coloured if mark["kind"] == "star"])

    @staticmethod
    def _cluster(mark):
        colours = [mark.get(paint) for paint in ("fill", "stroke") if mark.get(paint) in palette.COLOURS]
        return palette.COLOURS.index(colours[0]) if colours else None

    def _places(self, marks):
        pixels = [[mark[axis] for mark in marks] for axis in "xy"]
        return np.column_stack([np.polyval(line, along) for line, along in zip(self._lines, pixels, strict=True)])


def pictures(visit, animation):
    """For each run, its frames."""
    frames = visit(animation.html(), reduced_motion="reduce").evaluate(RECORD)
    return [list(map(Picture, run)) for run in zip(*frames, strict=True)]


def check(frames, deviations=None, lightest=1):
    """Returns how many moves it checked."""
    frames = [frame for frame in frames if len(frame.points)]
    moves = 0
    for before, frame in zip([None, *frames], frames, strict=False):
        weights = frame.areas / frame.areas.min() * lightest
        units = 1 if "z-scores" not in frame.unit else frame.points.std(axis=0) if deviations is None else deviations
        inertia = weights @ np.square((frame.points - frame.stars[frame.labels]) / units).sum(axis=1)
        assert number(frame.inertia) == pytest.approx(inertia, rel=0.01), frame.heading
        if frame.heading.endswith(": assign") and before:
            said = re.match(r"([\d,]+) points? switched|No point switched", frame.caption)
            assert number(said[1] or "0") == frame.rings == np.not_equal(frame.colours, before.colours).sum()
        if frame.heading.endswith(": move"):
            moves += 1
            assert "restarts" not in frame.caption
            for label in set(frame.labels):
                mean = np.average(frame.points[frame.labels == label], axis=0, weights=weights[frame.labels == label])
                assert (abs(frame.stars[label] - mean) < 0.004 * np.ptp(frame.points, axis=0)).all()  # two pixels
    return moves


@pytest.mark.parametrize("lesson", EXAMPLES)
def test_the_lessons_say_what_they_show(visit, lesson):
    for frames in pictures(visit, animate_example(lesson)):
        assert check(frames) > 0


@pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
@pytest.mark.parametrize("trim", [0, 0.05])
def test_a_table_with_outliers_weights_and_missing_values_says_what_it_shows(visit, tmp_path, trim):
    random = np.random.default_rng(0)
    a, b = random.normal([[50], [20]], [[9], [4]], (2, 150))
    weights = random.integers(1, 5, 150).astype(float)
    a[:2], b[2:9] = [4000, -9000], np.nan
    result = cluster({"a": a, "b": b, "w": weights}, 4, weights="w", trim=trim, **TEXTBOOK)
    result.save(tmp_path / "model.json")
    deviations = [feature["spread"] for feature in json.loads(Path(tmp_path, "model.json").read_text())["features"]]

    animation = result.animate()
    (frames,) = pictures(visit, animation)
    assert check(frames, np.array(deviations), lightest=weights.min()) > 3
    last = frames[-1]
    assert len(last.points) + last.crosses == 150
    assert (last.crosses > 2) if trim else (last.crosses, last.hollow) == (2, 7)
    for words in ("area is its weight", "(2 here) are crosses", "2 points are beyond", "7 points are hollow"):
        assert words in animation.storyboards[0].note
