"""The views of a table's result: its report, summary, plot and animation."""

import io
import warnings

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_rgb
from views.looking import HOSTILE, blobs, dots, fits, stars, words

from kentroid import InputError, cluster, datasets, plot
from kentroid.choice import choose_k
from kentroid.views import palette

X = datasets.three_boxes()


def report_of(result, tmp_path):
    result.report(tmp_path / "report.html")
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_report_tells_its_story_in_order(visit, tmp_path):
    result = cluster(datasets.customers())
    page = visit(report_of(result, tmp_path))
    assert page.inner_text("h1") == f"{result.k} segments in 800 rows"
    assert page.locator("header .verdict").count() == 2
    sections = page.eval_on_selector_all("section", "all => all.map(section => section.id)")
    assert sections == [
        "segments",
        "profiles",
        "map",
        "tests",
        "say",
        "decisions",
        "why",
        "compare",
        "examples",
        "outliers",
    ]
    assert page.locator(".card").count() == page.locator("#map .center").count() == result.k
    assert page.locator("#why .chosen").count() == 2
    assert page.locator("#decisions li").all_text_contents() == list(result.notes)
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize(("k", "width"), [(1, 2), (3, 1), (40, 2), (3, 200)])
def test_the_report_fits_a_phone(visit, tmp_path, k, width):
    table = blobs(k, [f"{'Averyveryverylongname' * 6} {j}" for j in range(width)])
    page = visit(report_of(cluster(table, k=k), tmp_path), width=340)
    assert page.locator(".card").count() == k
    assert fits(page)


def test_long_numbers_stay_on_one_line(visit, tmp_path):
    page = visit(report_of(cluster(blobs(6, ["a", "b"]) * 1e10, k=6), tmp_path), width=700)
    lines = "cell => { const r = new Range(); r.selectNode(cell.firstChild); return r.getClientRects().length }"
    assert set(page.eval_on_selector_all(".profiles td", f"all => all.map({lines})")) == {1}


def test_wide_tables_fit_on_paper(visit, tmp_path):
    table = blobs(6, [f"Expenditure in category {j}" for j in range(14)]) * 1000
    page = visit(report_of(cluster(table, k=6), tmp_path), width=680)  # A4, less its margins
    page.emulate_media(media="print")
    assert fits(page)
    assert "more columns" in page.inner_text("#examples .paper")


def test_the_report_of_very_many_segments_stays_small(tmp_path):
    html = report_of(cluster(datasets.uniform(2000), k=600, effort="plain"), tmp_path)
    assert "And 100 smaller segments" in html
    assert "the 60 largest segments" in html
    assert len(html) < 1_000_000


def test_the_report_carries_a_bounded_part_of_the_table(tmp_path):
    table = blobs(3, ["a", "b"], rows=20_000).with_columns(name=pl.format("person-{}", pl.int_range(pl.len())))
    html = report_of(cluster(table, k=3, id="name"), tmp_path)
    assert 0 < html.count("person-") < 100
    assert "of the 20,000 rows" in html
    assert len(html) < 300_000


def test_users_text_stays_text_in_the_report_and_the_summary(visit, tmp_path):
    table = blobs(3, HOSTILE).with_columns(kind=pl.Series(HOSTILE[:3] * 80))
    result = cluster(table, k=3)
    report, summary = visit(report_of(result, tmp_path)), visit('<meta charset="utf-8">' + result._repr_html_())
    assert set(HOSTILE) < set(report.locator("#profiles th[scope=row]").all_text_contents())
    assert any(name in summary.inner_text("table") for name in HOSTILE)
    assert report.locator("img, script").count() == summary.locator("img, script").count() == 0


@pytest.mark.parametrize("name", [r"$\frac{$", "$5 to $10", "_hidden", "Средний доход", "食料の支出"])
def test_names_show_as_written(name):
    table = pl.DataFrame({name: X[:, 0], "y": X[:, 1]})
    for ax in (plot.points(table), cluster(table, k=2).plot()):
        assert ax.get_xlabel() == name
        assert not ax.xaxis.label.get_parse_math()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a machine may have no Japanese font
            ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)


def test_a_result_plots_its_named_segments():
    result = cluster(datasets.customers(), k=4)
    ax = result.plot(columns=["Age", "Orders a year"])
    assert (ax.get_xlabel(), len(stars(ax)), len(ax.get_legend().get_texts())) == ("Age", 4, 4)
    assert stars(ax)[:, 0].min() > 18


def test_a_date_axis_shows_dates(visit, tmp_path):
    result = cluster(datasets.customers(), k=3, columns=["Joined", "Age"])
    ax, page = result.plot(), visit(report_of(result, tmp_path))
    assert (
        dict(zip([label.get_text() for label in ax.get_xticklabels()], ax.get_xticks(), strict=True))["2021"] == 18628
    )
    assert {"2020", "2021"} & set(page.locator("#map .tick.across").all_text_contents())


def test_under_the_cosine_metric_each_star_lies_among_its_rows():
    ax = cluster(datasets.customers(), k=3, metric="cosine").plot()
    colours = ax.collections[0].get_facecolors()[:, :3]
    for number, star in enumerate(stars(ax)):
        own = dots(ax)[(colours == to_rgb(palette.colour(number))).all(axis=1)]
        assert star == pytest.approx(own.mean(axis=0), abs=0.05)


def test_a_fit_with_size_limits_is_not_animated():
    result = cluster(X, k=3, size_max=75)
    with pytest.raises(InputError, match="leave the limits out"):
        result.animate()


def test_the_evidence_for_k_is_the_choices_own():
    choice = choose_k(X, 5)
    ax = choice.plot()
    assert dict(ax.lines[0].get_xydata()) == {k: score for k, score in choice.scores.items() if np.isfinite(score)}
    assert f"Why k = {choice.k}" in words(ax)


def test_a_tables_animation_ends_on_its_labels():
    result = cluster(datasets.uniform(200), k=3)
    assert np.array_equal(result.animate().storyboards[0].scenes[-1].labels, result.labels)


def test_an_extreme_row_does_not_squeeze_the_others_into_a_corner():
    result = cluster(np.vstack([datasets.uniform(200), [1e6, 1e6]]), k=3)
    (board,) = result.animate().storyboards
    assert np.ptp(board.positions[:-1], axis=0).min() > 0.5
    assert "1 point is beyond the axes" in board.note
    assert "Beyond the edge: 1 outlier." in words(result.plot())
    mild = cluster(np.vstack([datasets.uniform(200), [125, 125]]), k=3, trim=0.005)
    assert mild.outliers[-1]
    assert len(mild.animate().storyboards[0].positions) == 201
