import io
import re
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from tests.support.workbench import Workbench, number

SVG = "{http://www.w3.org/2000/svg}"


def saved(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).first.click()
    return download.value.path().read_bytes()


def test_a_chart_saves_as_paths_and_text_that_read_as_its_numbers(page, server):
    workbench = Workbench(page, server, "access-control", steps=20_000)
    workbench.press("Export")
    page.get_by_text("The charts").click()
    svg = ElementTree.fromstring(saved(page, "Save SVG: Reward per step"))
    assert not list(svg.iter(f"{SVG}image"))
    assert {"Reward per step", "ρ", "received"} <= {text.text for text in svg.iter(f"{SVG}text")}

    ticks = [text for text in svg.iter(f"{SVG}text") if text.get("text-anchor") == "end"]
    value_at = np.poly1d(np.polyfit([float(tick.get("y")) for tick in ticks], [number(tick.text) for tick in ticks], 1))
    line = next(group for group in svg.iter(f"{SVG}g") if group.findtext(f"{SVG}title") == "ρ").find(f"{SVG}path")
    assert abs(value_at(float(re.split("[,L]", line.get("d"))[-1])) - workbench.read()["rho"]) < 0.001

    picture = Image.open(io.BytesIO(saved(page, "Save PNG: Reward per step")))
    assert picture.size == (2 * int(svg.get("width")), 2 * int(svg.get("height")))
    assert (0x6D, 0x35, 0xD0) in {colour for _, colour in picture.convert("RGB").getcolors(2**24)}  # That of ρ.
