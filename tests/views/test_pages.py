"""The player, in real Chromium."""

import pytest
from views.looking import HOSTILE, blobs, fits

from kentroid import KMeans
from kentroid.animation import animate
from kentroid.lessons import animate_example

PICTURE = "document.querySelector('canvas').toDataURL()"


@pytest.fixture(scope="module")
def animation():
    return animate_example("boxes")


@pytest.mark.parametrize("names", [HOSTILE[:2], HOSTILE[2:4]])
def test_users_text_stays_text_in_the_player(visit, names):
    table = blobs(3, names)
    page = visit(animate(KMeans(3, history=True, random_state=0).fit(table), table).html(), width=340)
    assert page.locator(".stage .title").all_text_contents() == names[::-1]
    assert page.locator("img").count() == 0
    assert fits(page)


def test_buttons_slider_and_keys_step_through_the_frames(visit, animation):
    page, (board,) = visit(animation.html(), reduced_motion="reduce"), animation.storyboards
    pictures, last = {}, len(animation) - 1
    for act, index in [
        (lambda: page.keyboard.press("ArrowLeft"), 0),
        (lambda: page.click("#forward"), 1),
        (lambda: page.keyboard.press("Enter"), 2),
        (lambda: page.keyboard.press("ArrowRight"), 3),
        (lambda: page.click("#back"), 2),
        (lambda: page.fill("#slider", "4"), 4),
        (lambda: page.keyboard.press("ArrowLeft"), 3),
        (lambda: page.keyboard.press("End"), last),
        (lambda: page.keyboard.press("ArrowRight"), last),
        (lambda: page.keyboard.press("Home"), 0),
    ]:
        act()
        assert page.input_value("#slider") == str(index)
        assert page.inner_text(".caption") == board.frames[index].caption
        assert pictures.setdefault(index, page.evaluate(PICTURE)) == page.evaluate(PICTURE)
    assert len(set(pictures.values())) == len(pictures)


def test_play_glides_at_half_a_second_a_frame_and_stops_at_the_end(visit, animation):
    page = visit(animation.html())
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.keyboard.press("Space")
    page.clock.run_for(1100)
    assert page.inner_text(".heading") == "Round 1: move"
    on_the_way = page.evaluate(PICTURE)
    page.clock.run_for(200)
    assert page.evaluate(PICTURE) != on_the_way
    page.click("#play")
    page.clock.run_for(2000)
    assert page.input_value("#slider") == "3"
    page.fill("#slider", str(len(animation) - 3))
    page.click("#play")
    page.clock.run_for(2000)
    assert (page.input_value("#slider"), page.inner_text("#play")) == (str(len(animation) - 1), "Play")
    assert len(page.get_attribute(".past", "points").split()) == len(animation) - 2


def test_play_waits_on_a_long_caption(visit):
    lesson = animate_example("bad-start")
    search = [frame.kind for frame in lesson.storyboards[0].frames].index("search")
    page = visit(lesson.html())
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.fill("#slider", str(search - 1))
    page.click("#play")
    page.clock.run_for(3000)
    assert page.input_value("#slider") == str(search)
    page.clock.run_for(2000)
    assert page.input_value("#slider") == str(search + 1)


def test_space_plays_after_a_click(visit, animation):
    page = visit(animation.html())
    page.click("#forward")
    page.keyboard.press("Space")
    assert page.inner_text("#play") == "Pause"


@pytest.mark.parametrize("lesson", ["bad-start", "unscaled", "no-structure"])
@pytest.mark.parametrize(("width", "height"), [(375, 667), (1280, 800)])
def test_a_lesson_shows_both_pictures_and_their_figures_together(visit, lesson, width, height):
    page = visit(animate_example(lesson).html())
    page.set_viewport_size({"width": width, "height": height})
    page.keyboard.press("End")
    boxes = [part.bounding_box() for part in page.locator(".stage, .inertia, .caption").all()]
    assert len(boxes) == 6
    assert max(box["y"] + box["height"] for box in boxes) <= height
    assert fits(page)


def test_two_players_in_a_notebook_keep_apart(visit, animation):
    page = visit('<!doctype html><meta charset="utf-8">' + animation._repr_html_() * 2, width=600)
    first, second = page.frames[1:]
    first.click("#forward")
    assert (first.input_value("#slider"), second.input_value("#slider")) == ("1", "0")
    page.wait_for_function("frames[0].document.documentElement.scrollHeight <= frames[0].innerHeight")
