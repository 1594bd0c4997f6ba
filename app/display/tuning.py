"""What a search for settings found, as a table."""

from rlengine.numerals import significant
from rlengine.tuning import Tuning

_KINDS = {
    "exploration": "exploration",
    "alpha": "step size",
    "beta": "step size",
    "eta": "step size",
    "initial_q": "initial value",
    "initial_rho": "initial value",
}


def tuning_table(tuning: Tuning) -> tuple[list[str], list[list[str]]]:
    """Return the headings and the rows. There is a column for the given settings, and one for better ones."""
    columns = {"given": tuning.before} | ({"found": tuning.after} if tuning.changes else {})
    results = columns.values()
    between = f"random {significant(tuning.random)}, best {significant(tuning.best)}"
    return ["", *columns], [
        *([_KINDS.get(change.setting, "setting"), change.before, change.after] for change in tuning.changes),
        ["seeds that closed 99% of the gap", *(f"{each.successes} of {each.seeds}" for each in results)],
        [
            f"median {tuning.measure} ({between})",
            *("no end, or diverged" if each.median is None else significant(each.median) for each in results),
        ],
    ]
