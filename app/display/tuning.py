"""What a search for settings found, as a table."""

from rlengine.tuning import Tuning

from .numbers import plain


def tuning_table(tuning: Tuning) -> tuple[list[str], list[list[str]]]:
    """Return the headings and the rows. There is a column for the given settings, and one for better ones."""
    columns = {"given": tuning.before} | ({"found": tuning.after} if tuning.changes else {})
    results = columns.values()
    between = f"random {plain(tuning.random, 4)}, best {plain(tuning.best, 4)}"
    return ["", *columns], [
        *([change.setting, change.before, change.after] for change in tuning.changes),
        ["seeds that closed 99% of the gap", *(f"{each.successes} of {each.seeds}" for each in results)],
        [
            f"median {tuning.measure} ({between})",
            *("no end, or diverged" if each.median is None else plain(each.median, 4) for each in results),
        ],
    ]
