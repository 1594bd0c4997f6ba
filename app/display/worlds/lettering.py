"""How much room a text takes in a drawing. The widths are those of the font Inter, slightly rounded up."""

from functools import lru_cache

from markupsafe import Markup

_WIDTHS = (
    dict.fromkeys(" .,:·'|ijlI", 0.28)
    | dict.fromkeys("()[]-frt⁺", 0.4)
    | dict.fromkeys("abcdeghknopqsuvxyz", 0.6)
    | dict.fromkeys("mwMW%@…", 1.0)
    | dict.fromkeys("0123456789+−", 0.65)
)
_USUAL_WIDTH, _FIRST_WIDE_CHARACTER = 0.72, "\u2e80"


@lru_cache(maxsize=4096)
def ems(text: str) -> float:
    """Return the width of `text` at a font size of 1."""
    return sum(_WIDTHS.get(each, _USUAL_WIDTH if each < _FIRST_WIDE_CHARACTER else 1.0) for each in text)


def shortened(text: str, most_characters: int) -> str:
    return text if len(text) <= most_characters else f"{text[: most_characters - 1]}…"


def condensed(text: str, font_size: float, room: float) -> Markup:
    """Return the attributes that narrow an SVG text to `room`, or nothing if it fits. Its height stays."""
    if ems(text) * font_size <= room:
        return Markup()
    return Markup(f' textLength="{room:.0f}" lengthAdjust="spacingAndGlyphs"')
