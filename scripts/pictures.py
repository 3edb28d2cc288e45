"""Make every picture under docs/images, from real runs. It needs Chromium, which scripts/browser.sh provides."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from kentroid.cli.fit import demo
from kentroid.lessons import animate_example
from kentroid.views.frames import render_frames

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"


def save(image, name, width):
    """Scaled down and with few colours, to keep the repository small."""
    image = image.convert("RGB").resize((width, image.height * width // image.width), Image.Resampling.BOX)
    image.quantize(200, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE).save(IMAGES / name, optimize=True)


def grid(images, across):
    width, height = max(image.width for image in images), max(image.height for image in images)
    sheet = Image.new("RGB", (width * across, height * -(-len(images) // across)), "white")
    for place, image in enumerate(images):
        sheet.paste(image, (place % across * width, place // across * height))
    return sheet


def algorithm():
    animation = animate_example("uniform")
    animation.save(IMAGES / "animation.gif")
    frames = list(render_frames(animation.storyboards))
    save(grid([*frames[:5], frames[-1]], 3), "steps.png", 1280)
    seeding = list(render_frames(animate_example("k-means++").storyboards))
    save(grid(seeding[2:5], 3), "seeding.png", 1280)
    bad, _ = animate_example("bad-start").storyboards
    search = [frame.kind for frame in bad.frames].index("search")
    save(grid(list(render_frames([bad]))[search : search + 3], 3), "bad-start.png", 1280)
    for lesson in ("unscaled", "outlier", "rings", "no-structure"):
        *_, last = render_frames(animate_example(lesson).storyboards)
        save(last, f"{lesson}.png", last.width * 2 // 3)


def report():
    """The first page of the demo's report."""
    find = ["bash", ROOT / "scripts" / "browser.sh"]
    browser = subprocess.check_output(find, text=True, env=os.environ | {"PYTHON": sys.executable}).strip()
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        demo(folder)
        page = playwright.chromium.launch(executable_path=browser).new_page(viewport={"width": 1000, "height": 800})
        page.goto((folder / "report.html").as_uri())
        box = page.locator("#segments").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1000, "height": box["y"] + box["height"] + 24}
        page.screenshot(path=folder / "report.png", full_page=True, clip=clip)
        with Image.open(folder / "report.png") as image:
            save(image, "report.png", 1000)


if __name__ == "__main__":
    IMAGES.mkdir(parents=True, exist_ok=True)
    algorithm()
    report()
