"""Runs one job through millrace's Python package, with keywords made from the arguments of the command.

    calls.py JOB MEMORY_MIB OUTPUT INPUT...

It is timed as the engines are, between the lines `ready` and `done`.
"""

import importlib
import shlex
import sys
from itertools import groupby
from typing import Any

from engines import THREADS
from jobs import JOBS

SWITCHES = {"count", "distinct", "fold", "input_order", "unique", "words"}
NUMBERS = {"limit", "ngram", "seed", "top"}


def call(words: list[str], paths: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The inputs and the keywords of one command."""
    inputs, keywords, rest = [], dict[str, Any](), iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        name = "separator" if word == "-t" else option[2:].replace("-", "_")
        if not word.startswith("-"):
            inputs.append(word.format(*paths))
        elif name == "no_header":
            keywords["header"] = False
        elif name in SWITCHES:
            keywords[name] = True
        elif name in keywords:
            earlier = keywords[name]
            known = earlier if isinstance(earlier, list) else [earlier]
            keywords[name] = [*known, value or next(rest)]
        else:
            keywords[name] = (int if name in NUMBERS else str)(value or next(rest))
    return inputs, keywords


if __name__ == "__main__":
    job, mib, output, *paths = sys.argv[1:]
    package, arguments = importlib.import_module("millrace"), JOBS[job].arguments
    groups = groupby(shlex.split(arguments), lambda word: word == "then")
    steps = [list(words) for is_then, words in groups if not is_then]
    resources = {"memory": int(mib) << 20, "threads": THREADS, "temp_dir": "."}
    print("ready", flush=True)
    earlier = [] if "{0}" in arguments else paths
    for step in steps:
        inputs, keywords = call(step[1:], paths)
        if step is steps[-1]:
            keywords.update(resources, output=output)
        earlier = [getattr(package, step[0])(*earlier, *inputs, **keywords)]
    print("done", flush=True)
