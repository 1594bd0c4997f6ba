"""How a policy holds as its task changes, as a table and as a chart."""

from rlengine.exact.limit_rules import shortfall
from rlengine.exact.sensitivities import Sensitivity, signed_percent

from .charts import Chart, Series
from .numbers import fixed, plain


def sensitivity_table(study: Sensitivity) -> tuple[list[str], list[list[str]]]:
    """Return the headings, and a row of cells for each case."""
    rows = []
    for case in study.cases:
        below = shortfall(case.gain, case.best_gain)
        share = f" ({plain(100 * below / abs(case.best_gain), 2)}%)" if below and case.best_gain else ""
        rows.append(
            [signed_percent(case.percent), fixed(case.gain, 4), fixed(case.best_gain, 4), plain(below, 4) + share]
        )
    return [study.parameter.replace("_", " "), "gain", "best gain", "below the best"], rows


def sensitivity_chart(study: Sensitivity, policy_name: str) -> Chart:
    series = [
        Series("The best for each case", "text", [case.best_gain for case in study.cases], "dashed"),
        Series(f"{policy_name}, unchanged", "side-2", [case.gain for case in study.cases]),
    ]
    return Chart(
        "Gain", [case.percent for case in study.cases], series, f"% change in {study.parameter.replace('_', ' ')}"
    )
