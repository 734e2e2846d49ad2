"""A job as calls of the library: the arguments of its commands, taken apart.

    calls.py JOB MEMORY_MIB OUTPUT INPUT...

That runs the job through the Python package. It is timed as the engines are, between the lines `ready` and `done`.
"""

import importlib
import shlex
import sys
from itertools import groupby
from typing import Any, NamedTuple

from engines import THREADS
from jobs import JOBS

SWITCHES = {"count", "distinct", "fold", "input_order", "no_header", "unique", "words"}
NUMBERS = {"limit", "ngram", "seed", "top"}


class Call(NamedTuple):
    command: str
    inputs: list[str]
    # Each name and its value, which is empty for a switch.
    options: list[tuple[str, str]]


def calls(job: str, paths: list[str]) -> list[Call]:
    arguments, found = JOBS[job].arguments, []
    for is_then, words in groupby(shlex.split(arguments), lambda word: word == "then"):
        if is_then:
            continue
        step = iter(list(words))
        found.append(call := Call(next(step), [], []))
        for word in step:
            option, _, value = word.partition("=")
            name = "separator" if word == "-t" else option[2:].replace("-", "_")
            if not word.startswith("-"):
                call.inputs.append(word.format(*paths))
            else:
                call.options.append(
                    (name, "" if name in SWITCHES else value or next(step))
                )
    if "{0}" not in arguments:
        found[0].inputs.extend(paths)
    return found


def keywords(call: Call) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for name, value in call.options:
        if name == "no_header":
            given["header"] = False
        elif name in SWITCHES or name in NUMBERS:
            given[name] = name in SWITCHES or int(value)
        else:
            values = [value for own, value in call.options if own == name]
            given[name] = values if len(values) > 1 else value
    return given


if __name__ == "__main__":
    job, mib, output, *paths = sys.argv[1:]
    package, steps = importlib.import_module("millrace"), calls(job, paths)
    last = {
        "memory": int(mib) << 20,
        "threads": THREADS,
        "temp_dir": ".",
        "output": output,
    }
    earlier: list[Any] = []
    print("ready", flush=True)
    for call in steps:
        options = {**keywords(call), **(last if call is steps[-1] else {})}
        earlier = [getattr(package, call.command)(*earlier, *call.inputs, **options)]
    print("done", flush=True)
