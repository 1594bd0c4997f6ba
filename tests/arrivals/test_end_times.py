"""Logs that say when each service ended. The services take 30 minutes, 90 minutes, none and 3 minutes."""

from datetime import timedelta

import polars as pl
import pytest

import rlengine as rl
from rlengine.arrivals.log import read_arrivals
from rlengine.files.columns import UnclearColumns
from tests.arrivals.test_reading_arrivals import CLASSES, DATES, HOURS, MINUTES, SERVICES, check, text

ENDS = [minutes and date + timedelta(minutes=minutes) for date, minutes in zip(DATES, MINUTES, strict=True)]
NOON = 1_773_316_800


def spelt(dates, pattern="%Y-%m-%d %H:%M:%S", later=0):
    return [(date + timedelta(hours=later)).strftime(pattern) if date else "" for date in dates]


def with_starts(starts, ends, header="time;class;start_time;end_time"):
    return text(services=map("{};{}".format, starts, ends), header=header)


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (text(DATES, spelt(ENDS), "time;class;end_time"), {}),
        (text(DATES, spelt(ENDS), "Start;Class;End"), {}),
        (text(DATES, spelt(ENDS, "%I:%M %p"), "arrival;class;departure"), {}),
        (text(spelt(DATES, "%d.%m.%Y %H:%M"), spelt(ENDS, "%d.%m.%Y %H:%M"), "time;class;Finished at"), {}),
        (text(spelt(DATES, later=14.75), spelt(ENDS, "%H:%M", later=14.75), "time;class;end"), {}),
        (text(spelt(DATES, "%Y-%m-%dT%H:%MZ"), spelt(ENDS, "%Y-%m-%dT%H:%M+02:00", later=2), "time;class;end"), {}),
        (text(spelt(DATES, "%Y-%m-%dT%H:%M+02:00"), spelt(ENDS, "%H:%M"), "time;class;end"), {}),
        (text(HOURS, [0.5, 3, "rejected", 24.05], "time;class;end_time"), {"unit": "hour"}),
        (text([0, 90, 360, 1440], [30, 180, "", 1443], "time (min);class;end_time"), {"unit": "hour"}),
        (
            text(
                [NOON + 3600 * each for each in HOURS], [NOON + 1800, NOON + 10_800, "", NOON + 86_580], "t;class;end"
            ),
            {"unit": "hour"},
        ),
        (with_starts(spelt(DATES, later=2), spelt(ENDS, later=2)), {}),
        (with_starts(["09:10", "10:30", "", "09:00"], ["09:40", "12:00", "15:20", "09:03"]), {}),
        (text(DATES, spelt(ENDS), "time;class;Fertig"), {"columns": {"end_time": "Fertig"}}),
        (with_starts(SERVICES, spelt(DATES), "time;class;service_time;end_time"), {}),
        (pl.DataFrame({"time": DATES, "class": CLASSES, "end_time": ENDS}), {}),
    ],
)
def test_end_times_give_the_same_log(log, options):
    check(read_arrivals(log, **options))


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (text(DATES, spelt(ENDS, later=-1), "time;class;end"), "row 1, end_time: .* lies before its time"),
        (text(DATES, ["09:30", "10:29", "", "09:03"], "time;class;end"), "row 2, end_time: '10:29' lies before"),
        (text(DATES, [1, 2, 3, 4], "time;class;end"), "write time and end_time alike"),
        (text(HOURS, [30, 180, "", 1443], "time (h);class;end (min)"), "different units"),
        (text(DATES, ["", *spelt(ENDS[1:3]), "soon"], "time;class;end"), "row 4, end_time"),
    ],
)
def test_wrong_end_times_are_refused(log, cause):
    with pytest.raises(rl.InputError, match=cause):
        read_arrivals(log)


@pytest.mark.parametrize(
    ("header", "example"),
    [
        ("Created;class;Call start;Call end", {"time": "Created", "end_time": "Call end", "start_time": "Call start"}),
        ("Created;class;start;end", {"time": "Created"}),
    ],
)
def test_other_headings_are_offered(header, example):
    log = with_starts(spelt(DATES, later=1), spelt(ENDS, later=1), header)
    with pytest.raises(UnclearColumns) as caught:
        read_arrivals(log)
    assert caught.value.example == example
    check(read_arrivals(log, columns=example))


def test_a_wait_is_not_taken_for_service():
    """On one server, the second job waits from 1 to 2. The third comes just as the second leaves."""
    log = {"time": [0, 1, 3.3], "end_time": [2, 3.3, 4]}
    with pytest.raises(rl.InputError, match=r"up to 2 jobs were present at once.*start_time"):
        rl.fit_pool(log, servers=1, waiting=1)
    assert rl.fit_pool(log | {"start_time": [0, 2, 3.3]}, servers=1).log.service_time == pytest.approx([2, 1.3, 0.7])
    assert rl.fit_pool(log, servers=2).log.service_time == pytest.approx([2, 2.3, 0.7])
    assert rl.fit_pool({"time": [0.1, 0.3], "end_time": [0.3, 1]}, servers=1).log.service_time[1] == pytest.approx(0.7)


def test_the_page_and_rest_read_them(client):
    upload = {"files": {"file": ("log.csv", text(DATES, spelt(ENDS), "time;class;end"))}, "data": {"servers": "1"}}
    for path in ("/arrivals", "/api/pool-fits"):
        assert "service times as the time from arrival to end, with no wait" in client.post(path, **upload).text
