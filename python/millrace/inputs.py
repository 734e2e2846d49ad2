"""Turns what a call is given as its inputs into paths and Arrow streams."""

import glob
import os
from collections.abc import Mapping, Sequence

from . import _native


def _matches(path: object) -> list[object]:
    """The files that `path` matches, in the order of their names, if it is a pattern and no file's own name."""
    text = os.fspath(path) if isinstance(path, (str, os.PathLike)) else None
    if not isinstance(text, str) or "://" in text or glob.escape(text) == text or os.path.lexists(text):
        return [path]
    found = sorted(glob.glob(text, recursive=True))
    # A folder stands for all that is in it, which `**` has matched too.
    files = [own for own in found if "**" not in text or not os.path.isdir(own)]
    wanted: list[object] = [own for own in files if not os.path.basename(own).startswith("_")]
    if not wanted:
        raise _native.Error(f"no file matches {text}")
    return wanted


def _prepared(table: object) -> object:
    if hasattr(table, "__arrow_c_stream__"):
        return table
    if hasattr(table, "collect_batches"):
        return table.collect_batches()
    paths = table if isinstance(table, Sequence) and not isinstance(table, (str, bytes)) else [table]
    return [match for path in paths for match in _matches(path)]


def run(command: str, inputs: Sequence[object], options: Mapping[str, object]) -> _native.Result:
    """Sets up the job of `command`, and runs it if it has an output."""
    return _native.run(command, [_prepared(table) for table in inputs], options)
