"""A Parquet file as a sheet. A few bytes of it can stand for gigabytes, so its pages are measured first."""

import io
import struct
from collections.abc import Iterator
from typing import Any

import polars as pl
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TFileObjectTransport

from rlengine.files.sheet import Sheet, check_size, is_list, sheet_of_frame, too_large_unpacked
from rlengine.inputs import InputError
from rlengine.pauses import pause

# The numbers of fields in the format's own definition, parquet.thrift.
_FILE_ROWS, _ROW_GROUPS = 3, 4
_CHUNKS, _GROUP_ROWS = 1, 3
_CHUNK_METADATA = 3
_CHUNK_BYTES, _FIRST_DATA_PAGE, _DICTIONARY_PAGE = 7, 9, 11
_UNPACKED_BYTES, _PACKED_BYTES = 2, 3
_DATA_PAGE, _DICTIONARY, _DATA_PAGE_V2 = 5, 7, 8
_VALUES, _ENCODING, _ENCODING_V2 = 1, 2, 4
_SHARED_PREFIXES = 7  # DELTA_BYTE_ARRAY: each value may repeat all of the page before it.

_BYTES_OF_A_VALUE, _FEWEST_BYTES_OF_A_PAGE = 4, 1000
_DAMAGE = (TException, EOFError, LookupError, TypeError, ValueError, AssertionError, RecursionError, struct.error)


def parquet_sheet(data: bytes, max_rows: int, max_bytes: int) -> Sheet:
    try:
        _check_pages(data, max_rows, max_bytes)
        frame = pl.read_parquet(io.BytesIO(data))
        # One long text can be stored once and stand in every row.
        if sum(map(_text_bytes, frame)) > max_bytes:
            raise too_large_unpacked(max_bytes)
        return sheet_of_frame(frame)
    except InputError:
        raise
    except (*_DAMAGE, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError("file", "it is a Parquet file that is damaged or cut short") from None


def _check_pages(data: bytes, max_rows: int, max_bytes: int) -> None:
    file = io.BytesIO(data)
    file.seek(len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    footer = _read(file)
    groups = footer[_ROW_GROUPS]
    rows = max(footer[_FILE_ROWS], sum(abs(group[_GROUP_ROWS]) for group in groups))
    check_size(rows, max((len(group[_CHUNKS]) for group in groups), default=0), max_rows)
    total = 0
    for chunk in (chunk[_CHUNK_METADATA] for group in groups for chunk in group[_CHUNKS]):
        for page in _pages(file, chunk):
            if (total := total + _page_bytes(page)) > max_bytes:
                raise too_large_unpacked(max_bytes)


def _pages(file: io.BytesIO, chunk: dict[int, Any]) -> Iterator[dict[int, Any]]:
    start = chunk.get(_DICTIONARY_PAGE) or chunk[_FIRST_DATA_PAGE]
    file.seek(start)
    while file.tell() < start + chunk[_CHUNK_BYTES]:
        yield (page := _read(file))
        file.seek(abs(page[_PACKED_BYTES]), io.SEEK_CUR)


def _page_bytes(page: dict[int, Any]) -> int:
    """About the memory that a page can take once it is read."""
    headers = [page[kind] for kind in (_DATA_PAGE, _DICTIONARY, _DATA_PAGE_V2) if kind in page]
    values: int = max((abs(header[_VALUES]) for header in headers), default=0)
    size: int = abs(page[_UNPACKED_BYTES])
    if _SHARED_PREFIXES in (page.get(_DATA_PAGE, {}).get(_ENCODING), page.get(_DATA_PAGE_V2, {}).get(_ENCODING_V2)):
        size *= values
    return max(size, _BYTES_OF_A_VALUE * values, _FEWEST_BYTES_OF_A_PAGE)


def _read(file: io.BytesIO) -> Any:
    """The Thrift structure that begins here, as its whole numbers, lists and structures, by their fields' numbers."""
    return _value(TCompactProtocol(TFileObjectTransport(file)), TType.STRUCT)


def _value(protocol: Any, kind: int) -> Any:
    if kind in (TType.I32, TType.I64):
        return protocol.readI64()
    if kind == TType.STRING:
        return protocol.readBinary()
    if kind == TType.LIST:
        item_kind, count = protocol.readListBegin()
        items = [_value(protocol, item_kind) for _ in range(count)]
        protocol.readListEnd()
        return items
    if kind != TType.STRUCT:
        return protocol.skip(kind)
    pause()
    fields = {}
    protocol.readStructBegin()
    while (field := protocol.readFieldBegin())[1] != TType.STOP:
        fields[field[2]] = _value(protocol, field[1])
        protocol.readFieldEnd()
    protocol.readStructEnd()
    return fields


def _text_bytes(column: pl.Series) -> int:
    values = column.explode() if is_list(column) else column
    if not isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum):
        return 0
    return int(values.cast(pl.String).str.len_bytes().cast(pl.Int64).sum())
