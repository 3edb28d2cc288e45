import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

from kentroid import FitWarning, InputError, KMeans, datasets
from kentroid.animation import animate
from kentroid.lessons import animate_example
from kentroid.views import captions, palette, storyboard

X = datasets.three_boxes()
B = np.array([[0.0, 0], [1, 1], [10, 10], [11, 11]])


def textbook(X, k=3, **options):
    return KMeans(k, **{"init": "uniform", "tol": 0, "history": True, "random_state": 0} | options).fit(X)


def board_of(model, X, **options):
    return animate(model, X, **options).storyboards[0]


def short():
    return animate(textbook(B, 2, init=B[:2]), B)


def test_frames_follow_the_engines_run():
    model = textbook(X, standardize=True)
    board = board_of(model, X)
    moves = len(model.history_) - 1
    assert [frame.kind for frame in board.frames] == ["points", "start", "assign", *["move", "assign"] * moves, "end"]
    assert [len(scene.switched) for scene in board.scenes[1:]] == [step.moved for step in model.history_[1:]]
    assert board.frames[4].caption == f"{model.history_[1].moved} points switched (ringed)."
    assert np.array_equal(board.scenes[-1].labels, model.labels_)
    assert "no point switched" in board.frames[-1].caption


def test_a_move_takes_each_centre_to_the_mean_of_the_points_shown_in_its_colour():
    board = board_of(textbook(X, standardize=True), X)
    for frame in board.frames[3:-1:2]:
        labels = board.scenes[frame.label_scene].labels
        means = [board.positions[labels == cluster].mean(axis=0) for cluster in range(3)]
        assert board.scenes[frame.center_scene].centers == pytest.approx(np.array(means))


def test_a_centre_with_no_points_stays_visible():
    board = board_of(textbook(B, init=np.array([[0, 0], [11, 11], [90, -50]]), empty="keep"), B)
    assert all(((scene.centers > 0) & (scene.centers < 1)).all() for scene in board.scenes)
    assert all("1 centre has no points." in frame.caption for frame in board.frames[2:])


def test_the_last_frame_tells_of_an_early_stop():
    with pytest.warns(FitWarning):
        board = board_of(textbook(X, max_iter=1), X)
    assert "max_iter" in board.frames[-1].caption


def test_the_searchs_jumps_are_frames_and_end_on_the_result():
    even = datasets.uniform(300)
    model = textbook(even, 12, effort="standard")
    board = board_of(model, even)
    jumps = [step.kind for step in model.history_].count("jump")
    assert [frame.kind for frame in board.frames].count("jump") == jumps > 0
    assert "the search" in board.frames[-1].caption
    assert np.array_equal(board.scenes[-1].labels, model.labels_)


def test_a_trimmed_run_says_why_centres_miss_the_means():
    assert "Crosses are the farthest 5%" in board_of(textbook(X, trim=0.05), X).note


def test_regions_are_drawn_only_where_they_are_true():
    wide = np.column_stack([X, X[::-1]])
    assert len(board_of(textbook(X), X).scenes[0].regions) == 3
    assert not board_of(textbook(wide), wide).scenes[0].regions
    assert not board_of(textbook(wide), wide, columns=[0, 1]).scenes[0].regions


def test_a_long_run_on_many_rows_is_cut_short_and_says_so(monkeypatch):
    monkeypatch.setattr(storyboard, "FIRST_STEPS", 3)
    monkeypatch.setattr(storyboard, "LAST_STEPS", 2)
    many = datasets.uniform(5000)
    model = textbook(many, 7)
    board = board_of(model, many)
    assert [scene.number for scene in board.scenes] == [1, 2, 3, len(model.history_) - 1, len(model.history_)]
    assert f"Skipping {len(model.history_) - 5} rounds" in board.frames[7].caption
    assert "sample of 3,000 of the 5,000 rows" in board.note


def test_a_gif_has_every_frame_at_half_a_second_and_starts_grey(tmp_path):
    animation = short()
    animation.save(tmp_path / "run.GIF")
    with Image.open(tmp_path / "run.GIF") as gif:
        frames = [(frame.info["duration"], frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]
    assert [pause for pause, _ in frames] == [500] * (len(animation) - 1) + [2500]
    first, second = ({colour for _, colour in image.getcolors()} for _, image in frames[:2])
    assert ImageColor.getrgb(palette.colour(1)) in second - first
    assert frames[0][1].getpixel((0, 0)) == (255, 255, 255)


def test_a_gif_leaves_time_to_read_the_searchs_captions(tmp_path):
    animation = animate_example("bad-start")
    animation.save(tmp_path / "run.gif")
    with Image.open(tmp_path / "run.gif") as gif:
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    slow = [frame.kind for frame, time in zip(animation.storyboards[0].frames, durations, strict=True) if time >= 3000]
    assert slow == ["search", "jump"]


def test_frames_replace_an_earlier_runs_and_nothing_else(tmp_path):
    animation = short()
    animation.save(tmp_path)
    (tmp_path / "frame-001.png").rename(tmp_path / "frame-050.png")
    (tmp_path / "frame-051.png").write_text("mine")
    animation.save(tmp_path)
    numbers = [*range(1, len(animation) + 1), 51]
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"frame-{number:03}.png" for number in numbers]


def test_mistakes_name_their_remedy(tmp_path):
    with pytest.raises(InputError, match=r"\.gif"):
        short().save(tmp_path / "run.mp4")
    with pytest.raises(InputError, match="seconds"):
        animate(textbook(X), X, seconds=0)
    with pytest.raises(InputError, match="history=True"):
        animate(KMeans(3).fit(X), X)
    with pytest.raises(InputError, match="leave the limits out"):
        animate(textbook(X, size_max=75), X, tmp_path / "run.gif")
    assert not list(tmp_path.iterdir())


def endings(name):
    return [board.scenes[-1] for board in animate_example(name).storyboards]


def splits(labels, at):
    return len(set(labels[:at])) == len(set(labels[at:])) == 1 and labels[0] != labels[-1]


def test_the_bad_start_merges_two_groups_until_the_search_mends_it():
    bad, good = animate_example("bad-start").storyboards
    (search,) = [frame for frame in bad.frames if frame.kind == "search"]
    stuck = bad.scenes[search.label_scene].labels
    assert set(stuck[:80]) == {search.largest_error}
    assert search.least_useful in stuck[80:]
    assert "of least use" in search.caption
    assert "the largest error" in search.caption
    assert search.inertia > 3 * good.frames[-1].inertia
    assert bad.frames[-1].inertia == pytest.approx(good.frames[-1].inertia)
    assert splits(good.scenes[-1].labels[:80], 40)


@pytest.mark.parametrize("k", [3, 9])
def test_kmeans_plusplus_shades_each_point_by_its_chance(k):
    model = textbook(X, k, init="k-means++", effort="plain")
    seeds = [frame for frame in board_of(model, X).frames if frame.kind == "seed"]
    assert [len(frame.placed) for frame in seeds] == list(range(min(k, captions.MAX_SEEDING_FRAMES)))
    for frame in seeds[1:]:
        squares = np.square(X[:, None] - model.history_[0].centers[list(frame.placed)]).sum(axis=2).min(axis=1)
        assert frame.chances == pytest.approx(squares / squares.sum())


def test_only_the_first_draws_of_kmeans_plusplus_get_frames():
    frames = board_of(textbook(X, 200, init="k-means++", effort="plain"), X).frames
    assert [frame.kind for frame in frames].count("seed") == captions.MAX_SEEDING_FRAMES


def test_weights_that_were_not_given_are_pointed_out():
    weights = np.arange(len(X)) % 5 + 1
    model = KMeans(3, history=True, random_state=0).fit(X, sample_weight=weights)
    assert "The fit had weights" in board_of(model, X).note
    board = board_of(model, X, sample_weight=weights)
    assert "area is its weight" in board.note
    assert board.frames[-1].inertia == pytest.approx(model.inertia_)


def test_unequal_axes_and_covered_points_are_pointed_out():
    raw, scaled = animate_example("unscaled").storyboards
    assert ("differ in scale" in raw.note, "differ in scale" in scaled.note) == (True, False)
    twice = np.vstack([B, B])
    assert "4 points are hidden" in board_of(textbook(twice, 2), twice).note


def test_only_z_scores_find_the_age_groups():
    assert [splits(scene.labels, 60) for scene in endings("unscaled")] == [False, True]


def test_the_outlier_takes_a_centre_for_itself():
    spoiled, clean = endings("outlier")
    assert splits(spoiled.labels, 30)
    assert splits(clean.labels, 15)


def test_both_rings_are_cut():
    (scene,) = endings("rings")
    assert set(scene.labels[:60]) == set(scene.labels[60:]) == {0, 1}


def test_even_points_are_cut_differently_from_another_start():
    one, other = endings("no-structure")
    assert len(set(zip(one.labels, other.labels, strict=True))) > 5
