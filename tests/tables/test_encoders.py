"""Categories, ordered answers and places."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

from kentroid import FitWarning, InputError, cluster, load
from kentroid.parsing.batch import ParsedBatch
from kentroid.parsing.numbers import Numbers
from kentroid.preprocessing.encoders import NumericEncoder
from kentroid.preprocessing.preprocessor import Preprocessor


def answers(kinds, values, noise=0.08, seed=0):
    random = np.random.default_rng(seed)
    return np.array(values)[np.where(random.random(len(kinds)) < noise, random.permutation(kinds), kinds)].tolist()


def test_a_table_of_text_alone_is_clustered(kinds):
    table = {
        "who": [f"person {i}" for i in range(300)],
        "pet": answers(kinds, ["cat", "dog", "fish"], seed=1),
        "car": answers(kinds, ["Yes", "no", "NO"], seed=2),
        "garden": answers(kinds, [None, None, "x"], seed=3),
        "member": answers(kinds, [True, False, True], seed=4),
    }
    result = cluster(table, 3)
    assert result.columns == ["pet = cat", "pet = dog", "pet = fish", "car = Yes", "garden = x", "member = true"]
    assert adjusted_rand_score(kinds, result.labels) > 0.85
    result.save("model.json")
    assert (load("model.json").predict(table) == result.labels).all()


@pytest.mark.parametrize(
    "scale",
    [
        ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"],
        ["Very dissatisfied", "Somewhat dissatisfied", "Neutral", "Somewhat satisfied", "Very satisfied"],
        ["Not at all important", "Slightly important", "Important", "Extremely important"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Very poor", "Poor", "Fair", "Good", "Very good", "Excellent"],
        ["very low", "low", "medium", "high"],
        ["Under 18", "18-24", "25-34", "100+"],
        ["$500-$999", "$1k-$5k", "$5k-$10k", "$10k+"],
        ["Strongly oppose", "Oppose", "Neutral", "Support", "Strongly support"],
        ["Disagree strongly", "Tend to disagree", "Tend to agree", "Agree strongly"],
        ["Not at all", "Slightly", "Moderately", "Very", "Extremely"],
    ],
)
def test_ordered_answers_keep_their_order(scale):
    result = cluster({"answer": [*scale[::-1] * 10, "Don't know"], "x": [1.5, 2.5] * (5 * len(scale)) + [1.5]}, 2)
    assert result.columns == ["answer", "x"]
    assert list(result._segmenter.model.features[0].levels) == scale


@pytest.mark.parametrize(
    "values",
    [["Never", "Rarely", "Sometimes", "Most of the time", "Always"], ["0-6 months", "6-12 months", "1-2 years"]],
)
def test_a_scale_that_is_not_understood_loses_no_answer(values):
    assert len(cluster({"answer": values * 20}, 2).columns) == len(values)


def test_an_ordered_categorical_keeps_its_order():
    metals = pd.Categorical(["tin", "gold", "iron", "lead"] * 10, ["tin", "lead", "iron", "gold"], ordered=True)
    labels = cluster(pd.DataFrame({"metal": metals}), 2).labels
    assert labels[0] == labels[3] != labels[1] == labels[2]


def test_a_rare_value_makes_no_segment_and_an_unseen_one_is_missing(birds, kinds):
    colours = np.where(np.arange(300) % 60 == 0, "mauve", np.array(["red", "green"])[np.arange(300) % 2])
    table = birds.with_columns(colour=colours)
    result = cluster(table, 3)
    assert (result.labels == kinds).all()
    with pytest.warns(FitWarning, match="none of the model's categories"):
        assert (result.predict(table.with_columns(kind=np.full(300, "dodo"))) == kinds).all()


def test_under_a_named_scale_text_counts_only_when_asked_for(birds):
    assert cluster(birds, 3, scale="zscore").columns == ["bill", "depth", "mass"]
    assert cluster(birds, 3, ["kind"], scale="zscore").columns == ["kind = gull", "kind = tern", "kind = wren"]
    with pytest.raises(InputError, match="300 different texts"):
        cluster({"text": [f"t{i}" for i in range(300)]}, 3, columns="text")


@pytest.mark.parametrize(
    "middles",
    [
        [(-17, 180), (-17, 174), (-17, -172)],  # the first lies on the date line
        [(45, 7), (45.02, 9), (44.99, 11)],  # z-scores would blow up the latitude
        [(89.9, 0), (85, 90), (85, -90)],
    ],
)
def test_places_have_true_distances(kinds, middles):
    random = np.random.default_rng(0)
    latitude, longitude = random.normal(np.array(middles, float)[kinds], [0.02, 0.2]).T
    if middles[0][0] > 89:
        longitude[kinds == 0] = random.uniform(-180, 180, 150)
    result = cluster({"Lat": latitude, "Lon": (longitude + 180) % 360 - 180}, 3)
    assert (result.labels == kinds).all()
    np.testing.assert_allclose(result.centers[1], middles[1], atol=0.1)
    axes = result.plot(Figure().subplots())
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Lon", "Lat")


def test_places_all_round_the_tropics_have_a_tropical_average():
    random = np.random.default_rng(0)
    latitude, longitude = random.uniform(5, 20, 400), random.uniform(-180, 180, 400)
    result = cluster({"latitude": latitude, "longitude": longitude}, 1)
    assert result.centers[0, 0] == pytest.approx(latitude.mean())


@pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
def test_a_lone_far_place_is_an_outlier(kinds):
    places = np.random.default_rng(0).normal(np.array([(48, 2), (48.5, 3), (49, 2)])[kinds], 0.05)
    places[7] = 0
    result = cluster({"latitude": places[:, 0], "longitude": places[:, 1]}, 3)
    assert result.outliers[7]
    assert (np.delete(result.labels, 7) == np.delete(kinds, 7)).all()


def test_a_wide_table_is_encoded_as_its_columns_are_one_by_one():
    rng = np.random.default_rng(0)
    encoders = [
        NumericEncoder(
            name=str(column),
            center=rng.normal(),
            spread=1 + rng.random(),
            fences=None if column % 5 == 0 else (-2.5 - rng.random(), 2.5 + rng.random()),
            clip=column % 3 == 0,
            weight=2.0 if column % 7 == 0 else 1.0,
            log_shift=9.0 if column % 11 == 0 else None,
        )
        for column in range(200)
    ]
    cells = np.where(rng.random((200, 60)) < 0.1, np.nan, rng.normal(size=(200, 60)))
    numbers = {str(column): Numbers(values) for column, values in enumerate(cells)}
    rows = Preprocessor(encoders).encode(ParsedBatch(np.arange(60), np.arange(60), pl.DataFrame(), numbers))
    pairs = list(zip(encoders, cells[:, :, None], strict=True))
    np.testing.assert_array_equal(rows.points, np.hstack([encoder.encode(values) for encoder, values in pairs]))
    extreme = np.any([encoder.is_extreme(values) for encoder, values in pairs if encoder.fences], axis=0)
    assert 0 < extreme.sum() < 60
    np.testing.assert_array_equal(rows.extreme, extreme)
