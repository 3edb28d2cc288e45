import numpy as np
import pytest

from kentroid import InputError, datasets


def test_boxes_hold_their_points_in_order():
    X = datasets.boxes([(50, (0, 0), (400, 500)), (70, (300, 400), (500, 700))])
    assert X.shape == (120, 2)
    assert ((X[:50] >= 0) & (X[:50] <= (400, 500))).all()
    assert ((X[50:] >= (300, 400)) & (X[50:] <= (500, 700))).all()


def test_boxes_repeat_with_their_seed():
    box = [(9, 0, 1)]
    assert np.array_equal(datasets.boxes(box, seed=3), datasets.boxes(box, seed=3))
    assert not np.array_equal(datasets.boxes(box, seed=3), datasets.boxes(box, seed=4))


@pytest.mark.parametrize(("low", "high", "columns"), [(0, 1, 2), ([0], [1], 1), (0, (1, 2, 3), 3)])
def test_corners_set_the_number_of_columns(low, high, columns):
    assert datasets.boxes([(4, low, high)]).shape == (4, columns)


@pytest.mark.parametrize(
    "boxes", [[], [(5, (0, 0))], [(-1, 0, 1)], [(2.5, 0, 1)], [(5, (0, 0), (1, 1, 1))], [(5, 0, np.inf)], [(5, 2, 1)]]
)
def test_bad_boxes_are_explained(boxes):
    with pytest.raises(InputError, match=r"\(n, low, high\)"):
        datasets.boxes(boxes)


def test_customers_have_ids_gaps_and_repeat():
    table = datasets.customers()
    assert table["Customer ID"].n_unique() == table.height == 800
    assert 0 < table["Age"].null_count() < 30
    assert table.equals(datasets.customers())
