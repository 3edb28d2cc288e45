"""Any bytes end in a result or in an `InputError`. KENTROID_FUZZ sets the number of examples."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kentroid import InputError, cluster, load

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
grid = st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(cell, min_size=n, max_size=n), min_size=4, max_size=14))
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


def is_clustered(content, name="fuzz.csv"):
    """False if the file is refused. Once it is clustered, nothing else may fail."""
    Path(name).write_bytes(content)
    try:
        result = cluster(name, 2, effort="plain")
    except InputError:
        return False
    assert sum(segment.size for segment in result.findings.segments) == (result.labels >= 0).sum()
    result.write("out")
    assert (load("out/model.json").predict(name) == result.labels).all()
    return True


def share_accepted(check, *strategies):
    outcomes = []

    @fuzz
    @given(st.tuples(*strategies))
    def run(arguments):
        outcomes.append(check(*arguments))

    run()
    return sum(outcomes) / len(outcomes)


def test_any_cells():
    def check(rows, separator, newline, quote, encoding):
        lines = (separator.join('"' + c.replace('"', '""') + '"' if quote else c for c in row) for row in rows)
        return is_clustered(newline.join(lines).encode(encoding, "replace"))

    forms = st.sampled_from(",;\t "), st.sampled_from(["\n", "\r\n"]), st.booleans()
    assert share_accepted(check, grid, *forms, st.sampled_from(["utf-8", "utf-16", "cp1252"])) > 0.15


def test_any_bytes_among_good_rows():
    noise = st.binary(max_size=30) | st.text('12,;."\r\n a', max_size=30).map(str.encode)
    rows = b"".join(b"%d.5,%d\n" % (i * i % 7, i * 3 % 5) for i in range(6))
    assert share_accepted(lambda bytes: is_clustered(b"a,b\n" + rows + bytes + b"\n" + rows), noise) > 0.3


def test_any_json_lines():
    def check(records):
        return is_clustered("\n".join(map(json.dumps, records)).encode(), "fuzz.jsonl")

    record = st.dictionaries(st.sampled_from(["a", "b", "", "*"]), st.integers(0, 9) | anything, min_size=1)
    assert share_accepted(check, st.lists(record, min_size=4, max_size=9)) > 0.15


@pytest.mark.parametrize("version", [1, 2])
def test_any_change_to_a_model(version):
    original = Path(__file__).with_name("version-1") / "small.json"
    text = original.read_text() if version == 1 else load(original).to_json()

    def check(data):
        fields = place = json.loads(text)
        while True:
            keys = list(place) if isinstance(place, dict) else range(len(place))
            key = data.draw(st.sampled_from([*keys, *["features"] * 8] if place is fields else keys))
            if not (place[key] and isinstance(place[key], list | dict) and data.draw(st.integers(0, 9))):
                break
            place = place[key]
        place[key] = data.draw(anything | st.floats(0.1, 9))
        Path("model.json").write_text(json.dumps(fields))
        try:
            model = load("model.json")
            (label,) = model.predict([{"spend": 5, "plan": "free", "joined": "2020-01-01"}])
        except InputError:
            return False
        assert -1 <= label < model.k
        return True

    assert 0 < share_accepted(check, st.data()) < 1
