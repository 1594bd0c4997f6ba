"""From a file's bytes to its text or its sheet. The content tells the format."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from rlengine.files.columns import ColumnChoice, ColumnSet, quoted
from rlengine.files.delimited import CHARACTERS_AT_ONCE, header_by_shape, named_header, sheet_of_text
from rlengine.files.sheet import Sheet, sheet_of_frame, sheet_of_records, too_large_unpacked
from rlengine.files.text import text_of
from rlengine.inputs import InputError, from_json, listing
from rlengine.packed_list import PackedList
from rlengine.pauses import pause

Tabular: TypeAlias = bytes | str | pl.DataFrame | Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]]
"""A file's bytes or text, a data frame of Polars or pandas, a list for each column, or a mapping for each row."""
DEFAULT_MAX_BYTES = 500_000_000
"""What a compressed file may unpack to."""
_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
_UNPACKED_AT_ONCE = 2**22
_JSON = re.compile(r'\s*(\{|\[\s*\{|"[\w-]+"\s*$)')
# One JSON value never has an object right after another. The bound spares a search through a spec on one long line.
_JSON_LINES = re.compile(r"\s*\{[^\r\n]{0,1000000}\}[ \t]*[\r\n]\s*\{")
_CODE_FENCE = re.compile(r"^```\w*", re.MULTILINE)
_END_OF_RECORD = re.compile(r"\}(?=[ \t]*[\r\n]\s*\{)")


class FileText(NamedTuple):
    text: str
    has_typed_numbers: bool = False
    """It was a workbook, whose numbers are now written with a decimal point."""

    @property
    def is_json(self) -> bool:
        return _JSON.match(self.text) is not None


def unpacked(data: bytes, max_bytes: int = DEFAULT_MAX_BYTES) -> bytes:
    """What a gzip file holds. Any other file is returned as it is."""
    if not data.startswith(_GZIP):
        return data
    whole = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while whole.write(file.read(_UNPACKED_AT_ONCE)):
                if whole.tell() > max_bytes:
                    raise too_large_unpacked(max_bytes)
                pause()
    except (OSError, EOFError, zlib.error):
        raise InputError("file", "it is a gzip file that is damaged or cut short") from None
    if (inner := whole.getvalue()).startswith(_GZIP):
        raise InputError("file", "it is packed with gzip twice; unpack it once")
    return inner


def open_file(
    data: bytes | str, wanted: ColumnSet, choice: ColumnChoice, max_rows: int, max_bytes: int
) -> FileText | Sheet:
    """A sheet if the format can hold nothing but a table, and otherwise the text."""
    if not isinstance(data, str):
        data = unpacked(data, max_bytes)
        # These two are imported late, so that a text file does not wait for their libraries.
        if data.startswith(_PARQUET):
            from rlengine.files.parquet import parquet_sheet

            return parquet_sheet(data, max_rows, max_bytes)
        if data.startswith(_ZIP):
            from rlengine.files.workbooks import worksheet_texts

            return FileText(_one_worksheet(worksheet_texts(data, max_bytes), wanted, choice), True)
        data = text_of(data)
    if data.startswith("```"):  # It was copied from a chat or a README.
        data = _CODE_FENCE.sub("", data)
    if _JSON_LINES.match(data):
        return sheet_of_records(from_json(b"".join(_as_one_array(data)), "file"), max_rows)
    return FileText(data)


def _as_one_array(json_lines: str) -> Iterator[bytes]:
    """Yield it in pieces. Each record stays on its line, so that an error still names the right one."""
    yield b"["
    start = 0
    while start < len(json_lines):
        end = _END_OF_RECORD.search(json_lines, start + CHARACTERS_AT_ONCE)
        stop = end.end() if end else len(json_lines)
        yield _END_OF_RECORD.sub("},", json_lines[start:stop]).encode(errors="surrogatepass")
        yield b"," if end else b"]"
        start = stop


def open_table(data: Tabular, wanted: ColumnSet, choice: ColumnChoice, max_rows: int, max_bytes: int) -> Sheet:
    """The sheet of something that must be a table."""
    if isinstance(data, pl.DataFrame):
        return sheet_of_frame(data)
    if isinstance(data, Mapping):
        return sheet_of_json({name: list(column) for name, column in data.items()}, max_rows)
    if hasattr(data, "to_csv"):  # pandas, which is no dependency. An index with a name is a column.
        frame: Any = data
        data = str(frame.to_csv(index=any(frame.index.names)))
    if not isinstance(data, bytes | str):
        return sheet_of_records(data, max_rows)
    file = open_file(data, wanted, choice, max_rows, max_bytes)
    if isinstance(file, Sheet):
        return file
    if file.is_json:
        return sheet_of_json(from_json(file.text, "file"), max_rows)
    if header := named_header(file.text, wanted, choice) or header_by_shape(file.text):
        return sheet_of_text(file.text, header, file.has_typed_numbers)
    raise no_header(wanted)


def sheet_of_json(value: Any, max_rows: int) -> Sheet:
    """From a list of rows, from a list or an object for each column, or from the one row of a JSON Lines file."""
    if (
        isinstance(value, dict)
        and value
        and all(isinstance(column, list | PackedList | dict) for column in value.values())
    ):
        columns = {name: each if isinstance(each, dict) else dict(enumerate(each)) for name, each in value.items()}
        keys = dict.fromkeys(key for column in columns.values() for key in column)
        return sheet_of_records(({name: column.get(key) for name, column in columns.items()} for key in keys), max_rows)
    return sheet_of_records(value if isinstance(value, list | PackedList) else [value], max_rows)


def no_header(wanted: ColumnSet) -> InputError:
    cause = f"no header was found; one line must name the columns {listing(wanted.required)}"
    return InputError("file", f"{cause}, with commas, semicolons or tabs between them")


def _one_worksheet(texts: dict[str, str], wanted: ColumnSet, choice: ColumnChoice) -> str:
    """Of several, the only one with a known header, or else the only one that holds a table."""
    if not texts:
        raise InputError("file", "it is empty")
    titles = [title for title, text in texts.items() if named_header(text, wanted, choice)]
    titles = titles or [title for title, text in texts.items() if header_by_shape(text)] or list(texts)
    if len(titles) > 1:
        raise InputError("file", f"the worksheets {quoted(titles)} could each be meant; hide or remove the others")
    return texts[titles[0]]
