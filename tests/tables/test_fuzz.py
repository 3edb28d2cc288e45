"""Any bytes end in a result or in an `InputError`. KENTROID_FUZZ sets the number of examples."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kentroid import InputError
from kentroid.analysis import cluster, load
from kentroid.tables.write import write_table

fuzz = settings(
    max_examples=int(os.environ.get("KENTROID_FUZZ", "60")),
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
pytestmark = pytest.mark.filterwarnings("ignore::kentroid.FitWarning", "error::RuntimeWarning")
ODD = [
    "", " ", "NA", "-", "-999", "0", "1", "007", "1,234", "1.234", "1,5", "$3", "(4)", "5%", "1e308", "-1e308",
    "1e-320", "inf", "2020-01-31", "01/02/03", "99/99/9999", "Total", "id", "year", "cluster", "^a$", "*", '"', '""',
 "=1",
    "\n", "\r", "\0", "\ufeff", "é", "٣", "１２",  # noqa: RUF001
]  # fmt: skip
cell = st.sampled_from(ODD) | st.integers(-99, 99).map(str) | st.floats(-1e6, 1e6).map(str) | st.text(max_size=3)
grid = st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(cell, min_size=n, max_size=n), min_size=1, max_size=14))
anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from([*ODD, "text", "vector", "date", "cosine"]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "b", "", "^a$"]), inner, max_size=3)
    ),
    max_leaves=6,
)


def check(content, name="fuzz.csv"):
    Path(name).write_bytes(content)
    with suppress(InputError):
        result = cluster(name, 2, effort="plain")
        assert sum(segment.size for segment in result.findings.segments) == (result.labels >= 0).sum()
        result.save("model.json")
        training = result._training
        pieces = ((done.piece, done.frame()) for done in training.labelled("", lambda *_: None))
        write_table(Path(f"out-{name}"), training.table, pieces, training.plan.survey.columns)
        try:
            assert (load("model.json").predict(name) == result.labels).all()
        except InputError as error:
            raise AssertionError("the model does not take its own rows") from error


@fuzz
@given(
    grid,
    st.sampled_from(",;\t "),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_any_cells(rows, separator, newline, quote, encoding):
    lines = (separator.join('"' + c.replace('"', '""') + '"' if quote else c for c in row) for row in rows)
    check(newline.join(lines).encode(encoding, "replace"))


@fuzz
@given(st.binary(max_size=60) | st.text('12,;."\r\n a', max_size=60).map(str.encode))
def test_any_bytes(content):
    check(content)


@fuzz
@given(st.lists(st.dictionaries(st.sampled_from(["a", "b", "", "*"]), st.integers(0, 9) | anything), max_size=8))
def test_any_json_lines(records):
    check("\n".join(map(json.dumps, records)).encode(), "fuzz.jsonl")


@fuzz
@given(st.data())
def test_any_change_to_a_model(data):
    fields = place = json.loads(Path(__file__).with_name("model-version-1.json").read_text())
    while True:
        key = data.draw(
            st.sampled_from(
                [*place, "features"]
                if place is fields
                else list(place)
                if isinstance(place, dict)
                else range(len(place))
            )
        )
        if not (place[key] and isinstance(place[key], list | dict) and data.draw(st.integers(0, 4))):
            break
        place = place[key]
    place[key] = data.draw(anything)
    Path("model.json").write_text(json.dumps(fields))
    with suppress(InputError):
        model = load("model.json")
        assert -1 <= model.predict([{"spend": 5, "plan": "free", "joined": "2020-01-01"}])[0] < model.k
