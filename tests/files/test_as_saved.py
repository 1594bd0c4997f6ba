"""Files as people save them."""

import contextlib
import json

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlengine import ALGORITHMS, InputError, load_task
from rlengine.files.spreadsheet import csv_chunks
from rlengine.files.task_files import read_task
from rlengine.files.text import text_of
from rlengine.tasks.kind import Size
from rlengine.traces import check_log, report

HEADER = "state,action,next_state,probability,reward,terminated\n"
CLEAN = HEADER + "007,go,NA,0.25,1250.5,false\n007,go,7,0.75,-2,true\nNA,café,007,1,0.125,false\n"
FIELDS = ("state", "action", "next_state", "probability", "reward", "duration", "terminated")
VALUES = [
    ("007", "go", "NA", 0.25, 1250.5, 1, False),
    ("007", "go", "7", 0.75, -2, 1, True),
    ("NA", "café", "007", 1, 0.125, 1, False),
]
TABLE = {"kind": "table", "start": "007", "rows": [dict(zip(FIELDS, values, strict=True)) for values in VALUES]}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": SEMICOLONS.encode(),
    "thousands": SEMICOLONS.replace("1250", "1.250").encode(),
    "quoted thousands": CLEAN.replace("1250.5", '"1,250.5"').encode(),
    "typed": CLEAN.replace("0.25", "1/4").replace("0.75", "75%").replace("-2", "−2").encode(),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("go", '"go"').encode(),
    "letter case": CLEAN.replace("next_state", " Next State").replace("true", "TRUE").encode(),
    "title and empty rows": ('My "task, by state\n\n' + CLEAN.replace("\n", "\n\n,,,,,\n")).encode(),
    "extra columns": CLEAN.replace("\n", ",note\n").encode(),
    "other order": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.split()).encode(),
    "header again": CLEAN.replace("NA,café", HEADER + "NA,café").encode(),
    "short headings": CLEAN.replace("probability", "prob").replace("terminated", "done").encode(),
    "in a code fence": f"```csv\n{CLEAN}```\n".encode(),
    "JSON": json.dumps(TABLE).encode("utf-16"),
    "a reply of the API": json.dumps({"task": TABLE}).encode(),
}


@pytest.mark.filterwarnings("ignore:The column 'note' was not read")
@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(data):
    assert read_task(data) == TABLE


@pytest.mark.parametrize(
    "text",
    ["SFF\nFHG", "s..\r\n.hg\r\n\r\n", "My lake\n\n  S F F\n  F H G\n", "S\t.\t.\n.\tH\tG", '["SFF",\n "FHG"]'],
)
def test_a_map_reads_the_same_however_it_was_typed(text):
    assert read_task(text.encode(), "lake.txt") == {"kind": "grid", "map": ["S..", ".HG"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("PK\3\4\0\0", "it is not text"),
        (HEADER, "no rows"),
        ("state,action\na,b", "the header lacks next_state"),
        ("state,action,next_state,State\na,b,a,a", "the column state more than once"),
        ("state,action,next_state,rewrd\na,b,a,1", "'rewrd' may be meant as reward"),
        (HEADER + "a,b,a,1,0,false\na,,a", "row 2, action: the cell is empty"),
        (HEADER + "a,b,a,1,0,5,false", "row 1, beyond the header: 'false'"),
        (HEADER + 'a,b,a,1,"1,500",false', "row 1, reward: '1,500' may have decimals or thousands"),
        ("state;action;next_state;reward\na;b;a;1.500", "'1.500' may have decimals or thousands"),
        ("state;action;next_state;probability;reward\na;b;a;0,5;2.5\na;b;a;0,5;1,500", "'1,500' may have decimals"),
        (HEADER + "a,b,a,1,NA,false", "row 1, reward: 'NA' is not a finite number"),
        (HEADER + "a,b,a,1,0,maybe", "row 1, terminated: 'maybe' is neither"),
        (HEADER + "a,b,a,25,0,false", "row 1, probability: '25' is not between"),
        (HEADER + "007,b,7,1,0,false", "row 1, next_state: '7' has no rows"),
        (HEADER + "a,b,a\nA,c,a", "row 2, state: 'A' is never reached, and differs .* in letter case"),
        (HEADER + 'a,b,a\na,"c,a\n', "line 3: a quotation mark"),
        ("state,action,next_state,start_probability\na,b,a,0.5\na,c,a,1", "row 2, start_probability: '1' differs"),
        ("aSb\n..G", "line 1: 'A' is not one of a map's letters"),
        ("S..\n\n.G", "line 3 has 2 cells"),
        ('{"kind": "grid", "map": ["SG"],}', "not valid JSON"),
        ('{"kind": "grid", "map": ["SG"], "slipp": 1}', "task.slipp: unknown field"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read_task(text.encode())


@pytest.mark.parametrize(("own", "other"), [",.", ".,"])
def test_in_a_file_with_both_decimal_marks_a_column_keeps_to_its_own(own, other):
    text = f"state;action;next_state;duration;reward\na;b;a;1{other}5;-0{own}5\na;c;a;1{other}5;-1{own}275"
    assert [(row["duration"], row["reward"]) for row in read_task(text.encode())["rows"]] == [
        (1.5, -0.5),
        (1.5, -1.275),
    ]


def test_a_start_share_may_stand_on_any_row_of_its_state():
    header = "state,action,next_state,start_probability\n"
    assert read_task((header + "a,x,b,\na,y,b,0.25\nb,x,a,0.75\nb,y,a,0.75").encode())["start"] == {
        "a": 0.25,
        "b": 0.75,
    }
    assert read_task((header + "a,x,b,0\nb,x,a,1").encode())["start"] == "b"


def test_an_accent_in_two_encodings_is_one_name():
    assert read_task("state,action,next_state\ncafe\u0301,x,caf\u00e9".encode())["start"] == "caf\u00e9"


def test_limits_are_kept_while_reading():
    with pytest.raises(InputError, match="limit of 2 rows"):
        read_task(CLEAN.encode(), max_size=Size(10, 2))
    with pytest.raises(InputError, match="2 states, and the limit is 1"):
        read_task(CLEAN.encode(), max_size=Size(1, 10))


@settings(max_examples=200)
@given(st.lists(st.text(" \t\r\n'\"=+-@,;1aé\u00a0", min_size=1, max_size=5), min_size=1, max_size=4))
def test_exported_names_read_back_the_same(names):
    columns = dict.fromkeys(FIELDS[:3], names)
    rows = read_task("".join(csv_chunks(list(columns), [columns])).encode())["rows"]
    assert {name: [row[name] for row in rows] for name in columns} == columns


@given(st.text(st.characters(exclude_characters="\0\ufeff", codec="utf-8")))
def test_utf8_is_never_taken_for_another_encoding(text):
    assert text_of(f"S{text}".encode()) == f"S{text}"


def spoiled(clean):
    """The file with pieces of CSV put in at random."""
    piece = st.sampled_from([*',;\t"\r\n -.e0/', "", "nan", "1e999", "1e-999", "true", "s", "\ufeff", ' "'])
    edits = st.lists(st.tuples(st.integers(0, len(clean)), st.integers(0, 3), piece), max_size=4)

    def apply(chosen):
        text = clean
        for place, length, new in chosen:
            text = text[:place] + new + text[place + length :]
        return text.encode()

    return edits.map(apply)


@settings(max_examples=300)
@given(
    st.binary() | st.text("SFGH.#x \n,[]").map(str.encode) | spoiled(CLEAN) | spoiled(json.dumps(TABLE)),
    st.sampled_from(["", "a.csv", "a.json"]),
)
def test_any_bytes_give_a_task_or_an_input_error(data, filename):
    with contextlib.suppress(InputError):
        spec = read_task(data, filename)
        assert load_task(spec).spec.kind == spec["kind"]


LOG = "state,action,reward,next_state,terminated,truncated,duration,delta,rho_after\n" + (
    "s,a,1,t,0,0,1,1,0.01\nt,b,-2.5,s,0,1,0.25,-2.4,0.01\ns,b,0,u,1,0,2,0.08,0.01\nt,a,1,u,1,0,1,1,0.02\n"
)


@settings(max_examples=200)
@given(st.binary() | spoiled(LOG) | spoiled(LOG.replace(",", ";")), st.sampled_from(list(ALGORITHMS)))
def test_any_bytes_give_a_report_or_an_input_error(data, algorithm):
    with contextlib.suppress(InputError):
        result = report(check_log(data, algorithm))
        # orjson writes NaN as null, so one would not come back.
        assert orjson.loads(orjson.dumps(result)) == result
