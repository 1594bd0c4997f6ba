"""One small log in the spellings that people use. Its arrivals are at 0, 1.5, 6 and 24 hours from the first."""

import io
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest

import rlengine as rl
from rlengine.arrivals.log import read_arrivals
from rlengine.files.columns import UnclearColumns

HOURS, CLASSES, MINUTES = [0, 1.5, 6, 24], ["b", "a", "b", "a"], [30, 90, None, 3]
DATES = [datetime(2026, 3, 12, 9) + timedelta(hours=hours) for hours in HOURS]
SERVICES = ["00:30:00", "01:30:00", "", "00:03:00"]


def text(times=DATES, services=SERVICES, header="time;class;service_time"):
    return "\n".join([header, *map("{};{};{}".format, times, CLASSES, services)])


def check(log):
    assert log.unit == "hour"
    assert log.time - log.time[0] == pytest.approx(HOURS, abs=1e-6)
    assert [log.classes[number] for number in log.job_class] == CLASSES
    assert log.service_time == pytest.approx([0.5, 1.5, np.nan, 0.05], nan_ok=True)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%dT%H:%M-05:30",
        "%Y-%m-%d %H:%M:%S,000 +0100",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%d/%m/%Y %H:%M",
        "%d.%m.%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%y, %I:%M:%S\u202f%p",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y at %I:%M%p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S CET %Y",
        "%d/%b/%Y:%H:%M:%S +0000",
    ],
)
def test_dates_in_the_usual_spellings(spelling):
    check(log := read_arrivals(text([each.strftime(spelling) for each in DATES])))
    assert log.time_in_words(log.time[0]) == "2026-03-12 09:00"


def test_offsets_that_change_are_instants():
    times = ["2026-03-28T23:00+01:00", "2026-03-28T23:30Z", "2026-03-29T06:00+02:00", "2026-03-30T00:00+02:00"]
    check(read_arrivals(text(times)))


def test_opening_hours_stay_put_across_summer_time():
    times = [f"2026-03-{day}T09:{minute:02}+0{1 + (day > 28)}:00" for day in (27, 30) for minute in range(0, 60, 10)]
    log = read_arrivals({"time": times, "service_time": ["5 min"] * 12})
    assert log.time[[0, 6]].tolist() == [9, 3 * 24 + 9]


@pytest.mark.parametrize(
    "services",
    [
        ["0:30:00", "0 days 01:30:00", "NaT", "0:03:00,0"],
        ["30 min", "1h30m", "-", "180s"],
        ["30 min", "90 min", "Rejected", "3 min"],
        ["PT30M", "PT1.5H", "n/a", "180000 ms"],
    ],
)
def test_lengths_of_time(services):
    check(read_arrivals(text(services=services)))


@pytest.mark.parametrize(
    ("file", "options"),
    [
        (text(services=["0,5", "1,5", "NaN", "0,05"]), {"unit": "Hours"}),
        (text(services=[30, 90, "", 3]), {"unit": "hour", "service_unit": "min"}),
        (text(services=[30, 90, "", 3], header="Timestamp;Class;Service time (min)"), {}),
        (text(services=["30:00", "90:00", "", "3:00"]), {"service_unit": "minute"}),
        (text(services=["0:30", "1:30", "", "0:03"], header="time;class;service_time (hh:mm)"), {}),
        (text(HOURS), {"unit": "hour"}),
        (text(header="Date;Class;Service"), {}),
        (text([0, 90, 360, 1440], header="time [min];class;service_time"), {"unit": "hour"}),
        (text([each.replace(tzinfo=UTC).timestamp() for each in DATES]), {}),
        (text([int(each.replace(tzinfo=UTC).timestamp() * 1000) for each in DATES]), {"unit": "hour"}),
        (text([46093 + hours / 24 for hours in HOURS]), {"dates": "excel"}),
        (text([f"{each:%d/%m/%Y;%H:%M}" for each in DATES], header="date;time;class;service_time"), {}),
        (text(["00:00", "01:30", "06:00", "24:00"]), {}),
        (text([f"{each - timedelta(9):%d/%m/%Y %H:%M}" for each in DATES]), {"dates": "day-first"}),
        (text([f"{each - timedelta(9):%m/%d/%Y %H:%M}" for each in DATES]), {"dates": "month-first"}),
        (text(header="Opened;Tier;Took"), {"columns": {"time": "Opened", "class": "Tier", "service_time": "Took"}}),
    ],
)
def test_units_and_options(file, options):
    check(read_arrivals(file, **options))


def test_frames_parquet_workbooks_and_paths(tmp_path):
    spans = [minutes and timedelta(minutes=minutes) for minutes in MINUTES]
    columns = {"time": DATES, "class": CLASSES, "service_time": spans}
    frame = pl.DataFrame(columns).reverse()
    frame.with_columns(pl.col("time").dt.replace_time_zone("Europe/Paris")).write_parquet(tmp_path / "log.parquet")
    book = openpyxl.Workbook()
    for row in [["Arrivals in March"], [], frame.columns, *frame.rows()]:
        book.active.append(row)
    book.save(workbook := io.BytesIO())
    for data in (frame, columns, frame.to_dicts(), str(tmp_path / "log.parquet"), workbook.getvalue()):
        check(read_arrivals(data))


@pytest.mark.parametrize("nothing", ["00:00:00", "0"])
def test_a_job_that_was_turned_away_may_have_a_service_time_of_0(nothing):
    check(log := read_arrivals(text(services=[each or nothing for each in SERVICES])))
    assert "In 1 of the rows, a service time of 0 was read as no service." in log.reading


@pytest.mark.parametrize(("digits", "turned_away"), [(0, 0), (2, 0), (2, 0.04), (9, 0.3)])
def test_zeros_count_as_services_only_if_rounding_explains_them(digits, turned_away):
    """The means are 2 and 8, so whole numbers make 22% and 6% of the services 0."""
    random, job_class = np.random.default_rng(0), np.arange(40_000) % 2
    took = random.exponential(2 + 6 * job_class).round(digits) * (random.random(40_000) >= turned_away)
    log = read_arrivals(pl.DataFrame({"time": np.arange(40_000), "class": job_class, "service_time": took}))
    assert [np.nanmean(log.service_time[number::2]) for number in (0, 1)] == pytest.approx([2, 8], rel=0.025)
    assert ("no service" in log.reading) == bool(turned_away)


@pytest.mark.parametrize("ending", [";;02:03:00", "Total;;02:03:00", ";Grand total;123\n;;\nAverage;4;41"])
def test_totals_at_the_end_are_left_out(ending):
    check(log := read_arrivals(f"{text()}\n{ending}"))
    assert "left out, as totals" in log.reading


@pytest.mark.parametrize(
    ("file", "choice"),
    [
        (
            "Call date;Wait time;Call start;Customer type;Talk time\n13/12/2026;0:00:10;08:00;a;0:03:00",
            {"date": "Call date", "time": "Call start", "class": "Customer type", "service_time": "Talk time"},
        ),
        ("Nr;Eingang;Dauer\n1;13.12.2026 08:00;0:03:00", {"time": "Eingang", "service_time": "…"}),
    ],
)
def test_one_question_offers_every_column(file, choice):
    with pytest.raises(UnclearColumns) as caught:
        read_arrivals(file)
    assert caught.value.example == choice


def test_classes_are_in_the_order_of_their_names_whatever_their_case():
    log = read_arrivals("time,class,service_time\n1,Silver,1\n1,ｇold.,1\n0, Gold ,1\n3,Gold,1\n")
    assert (log.classes, log.job_class.tolist()) == (("Gold", "Silver"), [0, 1, 0, 0])


def test_a_log_may_have_no_class_but_an_unread_column_is_asked_about():
    assert read_arrivals("time,service_time\n1,2\n3,4").classes == ("Jobs",)
    with pytest.raises(UnclearColumns, match="'class': 'Tier'"):
        read_arrivals(text(header="time;Tier;service_time"))


@pytest.mark.parametrize(
    ("file", "options", "cause"),
    [
        (text([f"{each - timedelta(9):%d/%m/%Y %H:%M}" for each in DATES]), {}, "row 4, time: .*day-first or month-f"),
        (text([f"{each:%d/%m/%Y %H:%M}" for each in DATES]), {"dates": "month-first"}, "row 4, .*are month-first"),
        (text([f"{each:%y-%m-%d %H:%M}" for each in DATES]), {}, "may begin with its year"),
        (text([f"{each:%b %d %H:%M}" for each in DATES]), {}, "a day, a month and a year"),
        (text([each.date() for each in DATES]), {}, "no times of day"),
        (text([*DATES[:3], "2026-02-30 10:00"]), {}, "row 4, time: '2026-02-30 10:00' is not a date"),
        (text([*DATES[:3], "2026-03-13 25:00"]), {}, "row 4, .* no valid time of day"),
        (text([*DATES[:3], "2026-03-13 09:00Z"]), {}, "row 4, .* zone"),
        (text([*DATES[:3], ""]), {}, "row 4, time: the cell is empty"),
        (text([46093.1, 46093.2, 46093.3, 46094]), {"unit": "hour"}, "give dates as excel or none"),
        (text(["2026-03-12;9", "2026-03-12;15"] + ["2026-03-13;10"] * 2, header="date;time;class;service"), {}, "anew"),
        (text(services=[1, 2, 3, 4]), {}, "unit: the service times are bare numbers"),
        (text(HOURS), {}, "unit: the times are bare numbers"),
        (text(services=["3:20"] * 4), {"unit": "hour"}, "in hours or in minutes; give service_unit"),
        (text(services=["3 min", "7", "", ""]), {}, "row 2, service_time: '7' is not a length of time"),
        (text(HOURS, [1, -1, 1, 1]), {}, "row 2, service_time: '-1' is negative"),
        (text(), {"unit": "fortnight"}, "unit: must be"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(file, options, cause):
    with pytest.raises(rl.InputError, match=cause):
        read_arrivals(file, **options)
