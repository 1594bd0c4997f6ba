"""Numbers in text that people read and type."""

import re

MINUS = "−"
_PADDED_EXPONENT = re.compile(r"e\+?(-?)0*(?=\d)")
EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
"""A number such as 1,234, whose mark may stand before decimals or between thousands."""
IN_BRACKETS = r"^\((\d.*)\)$"
"""How accounts write a negative number."""
GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{point}]\d*)?$"
"""A number in groups of three digits. Fill in the marks that `group` them, and those that may be its `point`."""


def typeset(number: str) -> str:
    """Return a formatted number with a real minus sign and a bare exponent, so that "-1e-05" becomes "−1e−5"."""
    if "e" in number:
        number = _PADDED_EXPONENT.sub(r"e\1", number)
    return number.replace("-", MINUS)


def significant(value: float, digits: int = 4) -> str:
    """Write a number with at most `digits` significant digits. Zero has no sign."""
    return typeset(f"{value + 0.0:.{digits}g}")


class UnclearNumber(ValueError):
    """A number such as 1,234, which has decimals in some countries and thousands in others."""


def counted(number: int, noun: str) -> str:
    """Write a count with its noun, as in "1 step" or "1,000 steps"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def read_number(text: str, *, whole: bool = False) -> float:
    """Read one typed number in any form that a cell of a file may have: −2, 2,5, 1/3, 50%, (4) or 1,000,000.

    With `whole`, a whole number is expected, so a comma before three digits marks thousands, and it may be
    written as on a chart's axis: 20k or 1.5M.
    It raises `ValueError` if the text is no number, and `UnclearNumber` if it could be two.
    """
    if whole and (short := re.fullmatch(r"\s*(\d+(?:\.\d+)?) ?([kKM])\s*", text)):
        return float(f"{short[1]}e{6 if short[2] == 'M' else 3}")
    plain = re.sub(IN_BRACKETS, r"-\1", re.sub(f"[{MINUS}–]", "-", text.strip()))
    plain = plain.removesuffix("%").rstrip() + "e-2" if plain.endswith("%") else plain
    if "," in plain and re.match(EITHER_WAY, plain) and not (whole or plain.endswith(",000")):
        choices = f"{plain.replace(',', '.')} or {plain.replace(',', '')}"
        raise UnclearNumber(f"{plain} may have decimals or thousands; write {choices}")
    groupings = [(r"\s'’", ".,"), (",", ".")] + ([] if re.match(EITHER_WAY, plain) else [(".", ",")])
    for group, point in groupings:
        if re.match(GROUPED.format(group=group, point=point), plain):
            plain = re.sub(f"[{group}]", "", plain)
            break
    above, is_fraction, below = plain.replace(",", ".").partition("/")
    if is_fraction and not float(below):
        raise ValueError("a fraction cannot have 0 below the line")
    return float(above) / float(below) if is_fraction else float(above)
