"""Make the README's moving picture from the real workbench: `uv run python -m scripts.film_workbench`.

It needs the browser that `scripts/test` installs, and starts a server of its own on a free port.
"""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from tests.conftest import CHROMIUM
from tests.support.server import Server
from tests.support.workbench import Workbench

FILM = Path(__file__).parents[1] / "docs/workbench.gif"
STEPS = {"Step": 1, "+100": 100, "+10k": 10_000, "+1M": 1_000_000}
# Each scene is a button to press, and the seconds for which the result stays on screen.
SCENES = [*[("Step", 2.0)] * 3, *[("+100", 0.5)] * 4, *[("+10k", 0.5)] * 4, ("+1M", 2.0), ("Step", 2.0), ("Step", 4.0)]


def film(page: Page, server: Server) -> list[Image.Image]:
    """Play the scenes on the access-control queue, and return a screenshot of each."""
    workbench, frames = Workbench(page, server, "access-control", steps=20), []
    for button, _ in SCENES:
        expected = workbench.step + STEPS[button]
        workbench.press(button)
        workbench.expect_step(expected)
        page.wait_for_timeout(1000)  # The exact figures and the charts may follow a moment later.
        frames.append(Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB"))
    return frames


def save(frames: list[Image.Image]) -> None:
    """Write the GIF. All frames share one palette, so that each needs to hold only what has changed."""
    width, height = frames[0].size
    strip = Image.new("RGB", (width, height * len(frames)))
    for number, frame in enumerate(frames):
        strip.paste(frame, (0, height * number))
    strip = strip.quantize(255)
    first, *rest = (strip.crop((0, top, width, top + height)) for top in range(0, strip.height, height))
    first.save(FILM, save_all=True, append_images=rest, duration=[1000 * seconds for _, seconds in SCENES], loop=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "data")) as server, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        save(film(browser.new_page(viewport={"width": 1360, "height": 800}), server))
    print(f"{FILM}: {FILM.stat().st_size:,} bytes")
