"""A picture of a world as an SVG file that needs nothing else.

The templates under `worlds/` give each element its look as attributes, with colours such as `var(--text)`. Few viewers
besides a browser know `var()`, so here each becomes the colour that the palette in `theme.css` gives it.
"""

import copy
import re
from functools import cache
from typing import Literal, TypeAlias
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..http.rendering import STATIC, templates
from .worlds.lettering import ems
from .worlds.world import World

Theme: TypeAlias = Literal["light", "dark"]

_SVG = "{http://www.w3.org/2000/svg}"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PALETTE_ENTRY = re.compile(r"(?P<name>--[\w-]+): light-dark\((?P<light>#\w+), (?P<dark>#\w+)\);")
_MARGIN, _LINE_HEIGHT, _FONT_SIZE = 12, 22, 15
_SLIDE, _SLIDE_MARGIN, _SLIDE_LINE = (1280, 720), 20, 34

ElementTree.register_namespace("", _SVG[1:-1])
ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")


def standalone_svg(world: World, caption: list[str], theme: Theme = "light") -> bytes:
    """Return the SVG file of a world that `is_svg`, with the lines of `caption` beneath it."""
    svg = _drawing(world)
    _add_frame(svg, [_as_xml(line) for line in caption])
    return _as_file(svg, theme)


def slide_svg(world: World, caption: list[str], theme: Theme = "light") -> bytes:
    """Like `standalone_svg`, but always of a slide's size, with a caption that can be read from afar."""
    (width, height), drawing = _SLIDE, _drawing(world)
    room = {"width": width - 2 * _SLIDE_MARGIN, "height": height - 2 * _SLIDE_MARGIN - _SLIDE_LINE * len(caption)}
    drawing.attrib.update({name: str(size) for name, size in room.items()}, x=str(_SLIDE_MARGIN), y=str(_SLIDE_MARGIN))
    drawing.set("overflow", "visible")  # Clipping it would take a quarter of the time to render.
    slide = Element(f"{_SVG}svg", {"width": str(width), "height": str(height), "font-family": "Inter"})
    slide.extend([Element(f"{_SVG}rect", width="100%", height="100%", fill="var(--card)"), drawing])
    for number, line in enumerate(caption):
        font_size = min(20 if number else 28, room["width"] / ems(line))
        look = {"fill": "var(--muted)" if number else "var(--text)", "font-size": f"{font_size:.1f}"}
        place = {"x": str(_SLIDE_MARGIN), "y": str(height - _SLIDE_LINE * (len(caption) - number) + 6)}
        ElementTree.SubElement(slide, f"{_SVG}text", look | place).text = _as_xml(line)
    return _as_file(slide, theme)


def _drawing(world: World) -> Element:
    return ElementTree.fromstring(_as_xml(templates.get_template(world.template).render(world=world)))


def _as_file(svg: Element, theme: Theme) -> bytes:
    for element in svg.iter():
        for name in ("fill", "stroke"):
            if element.get(name, "").startswith("var("):
                element.set(name, _palette(theme)[element.attrib[name]])
    for parent in list(svg.iter()):
        parent[:] = [plain for child in parent for plain in _in_plain_svg(child)]
    return bytes(ElementTree.tostring(svg, "utf-8", xml_declaration=True))


@cache
def _palette(theme: Theme) -> dict[str, str]:
    entries = _PALETTE_ENTRY.finditer((STATIC / "css" / "theme.css").read_text("utf-8"))
    return {f"var({entry['name']})": entry[theme] for entry in entries}


def _as_xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def _add_frame(svg: Element, caption: list[str]) -> None:
    """Add a title, a background, a margin and the caption."""
    _, _, width, height = map(float, svg.attrib["viewBox"].split())
    look = {"fill": "var(--muted)", "font-size": str(_FONT_SIZE), "text-anchor": "start"}
    for line in caption:
        height += _LINE_HEIGHT
        ElementTree.SubElement(svg, f"{_SVG}text", look, y=f"{height:g}").text = line
    width = max(width, _FONT_SIZE * max(map(ems, caption)))
    size = {"width": f"{width + 2 * _MARGIN:g}", "height": f"{height + _LINE_HEIGHT / 2 + 2 * _MARGIN:g}"}
    corner = {"x": str(-_MARGIN), "y": str(-_MARGIN)}
    svg.attrib.update(size, viewBox=" ".join((corner | size).values()))
    title = Element(f"{_SVG}title")
    title.text = caption[0]
    svg[:0] = [title, Element(f"{_SVG}rect", corner | size, fill="var(--card)")]


def _in_plain_svg(element: Element) -> list[Element]:
    """Return what an element becomes without the features that came after SVG 1.1 or that viewers often lack."""
    attributes = element.attrib
    if attributes.get("font-weight", "").isdecimal():
        attributes["font-weight"] = str((int(attributes["font-weight"]) + 50) // 100 * 100)
    if "href" in attributes:
        attributes["{http://www.w3.org/1999/xlink}href"] = attributes.pop("href")
        attributes["image-rendering"] = "optimizeSpeed"
    if element.tag == f"{_SVG}text":
        attributes["dy"] = "0.35em"  # In place of a central baseline.
    if attributes.pop("paint-order", None):
        halo = copy.deepcopy(element)
        attributes["stroke"] = "none"
        return [halo, element]
    return [element]
