"""Prints the seconds that a job on Parquet would take if all cores did nothing but run its codecs.

The arguments are millrace's own, its result, and its inputs.
"""

import importlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

pa, pq = map(importlib.import_module, ["pyarrow", "pyarrow.parquet"])


def varint(data: bytes, at: int) -> tuple[int, int]:
    """A number in Thrift's compact form, and where it ends."""
    value = shift = 0
    while True:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128:
            return value, at


def members(data: bytes, at: int) -> tuple[dict[int, Any], int]:
    """The members of a Thrift struct in a page header by their numbers, and where it ends."""
    found: dict[int, Any] = {}
    number = 0
    while kind := data[at] & 15:
        number, at = number + (data[at] >> 4), at + 1
        if kind == 12:
            found[number], at = members(data, at)
        elif kind <= 2:
            found[number] = kind == 1
        else:
            value, at = varint(data, at)
            found[number], at = value >> 1, at + (value if kind == 8 else 0)
    return found, at + 1


def pages(
    path: Path, is_wanted: Callable[[str], bool]
) -> Iterator[tuple[Any, bytes, int]]:
    """The codec, the bytes and the decoded size of each page of some columns."""
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            return
        footer = pq.read_metadata(path)
        for group in map(footer.row_group, range(footer.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                if not is_wanted(chunk.path_in_schema.split(".")[0]):
                    continue
                file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
                data, at = file.read(chunk.total_compressed_size), 0
                codec = pa.Codec(chunk.compression)
                while at < len(data):
                    header, at = members(data, at)
                    # The second version of a page has its levels first, and need not compress the rest.
                    second = header.get(8, {})
                    levels = second.get(5, 0) + second.get(6, 0)
                    start, at = at + levels, at + header[3]
                    if second.get(7, True):
                        yield codec, data[start:at], header[2] - levels


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main(arguments: str, result: str, *inputs: str) -> None:
    names = set(re.findall(r"\w+", arguments))
    needs_all = not names & {"agg", "count", "limit"}
    files = [own for each in map(Path, inputs) for own in [each, *each.rglob("*")]]
    seconds = sum(
        timed(codec.decompress, page, size)
        for path in filter(Path.is_file, files)
        for codec, page, size in pages(path, lambda name: needs_all or name in names)
    )
    for codec, page, size in pages(Path(result), lambda _: True):
        seconds += timed(codec.compress, codec.decompress(page, size))
    print(seconds / len(os.sched_getaffinity(0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
