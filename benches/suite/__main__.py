"""Runs millrace and each installed peer on the same jobs, and checks that they give the same results."""

import argparse
import dataclasses
import json
import subprocess
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

import near
import quick
import report
import scaling
import serial
import streams
from contest import Contest, hold
from inputs import Inputs
from jobs import GROUPS, JOBS, PEER_CAP, VALUE_GROUPS
from tools import Tool, has_package, millrace, peers, python_package, rust_library

ROOT = Path(__file__).resolve().parents[2]
# The chart has the latest results of these groups.
CHARTED = ["main", "wide", "parquet"]


def main() -> None:
    groups = [*GROUPS, "arrow", "near", "scaling", "serial"]
    parser = argparse.ArgumentParser("python3 benches/suite", description=__doc__)
    parser.add_argument(
        "--group", action="append", choices=groups, help="run only these"
    )
    parser.add_argument(
        "--case", action="append", help="run only these, such as agg-low or 'join-*'"
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="time millrace alone, against the build of the last quick run",
    )
    parser.add_argument(
        "--against", type=Path, help="with --quick: compare with this binary instead"
    )
    parser.add_argument(
        "--profile",
        choices=["quick", "release"],
        default="quick",
        help="the cargo profile to build millrace with",
    )
    parser.add_argument(
        "--through",
        choices=["command", "python", "rust"],
        default="command",
        help="the interface to time; python and rust run only the sweep, without the jobs that use GNU sort's options",
    )
    parser.add_argument(
        "--size",
        type=int,
        help="bytes in an input (default: 1 GB, or 200 MB with --quick)",
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--peer-memory", type=int, default=PEER_CAP, help="the peers' budget in MiB"
    )
    parser.add_argument(
        "--millrace", type=Path, help="measure this binary, and build none"
    )
    parser.add_argument(
        "--folder", type=Path, help="keep the inputs and the results here"
    )
    parser.add_argument(
        "--list", action="store_true", help="print the chosen cases, and run none"
    )
    options = parser.parse_args()
    if options.against and not options.quick:
        parser.error("--against needs --quick")
    size = options.size or (2 * 10**8 if options.quick else 10**9)
    if options.quick and set(options.group or []) - set(GROUPS):
        parser.error(f"--quick runs only the groups {', '.join(GROUPS)}")

    is_library = options.through != "command"
    if is_library and (options.quick or options.group != ["sweep"]):
        parser.error("--through needs --group sweep, and no --quick")

    patterns = options.case or ["*"]
    chosen = {
        group: [
            case
            for case in GROUPS.get(group, [])
            if any(fnmatchcase(case.name, pattern) for pattern in patterns)
            and not (is_library and JOBS[case.job].gnu)
        ]
        for group in options.group or groups
    }
    names = [case.name for cases in chosen.values() for case in cases]
    for pattern in options.case or []:
        if not any(fnmatchcase(name, pattern) for name in names):
            parser.error(f"no case is called {pattern}; --list prints their names")
    if options.list:
        print("\n".join(names))
        return
    if any(chosen.get(group) for group in VALUE_GROUPS) and not all(
        map(has_package, ["duckdb", "polars"])
    ):
        parser.error(
            f"{', '.join(VALUE_GROUPS)}: DuckDB makes the inputs and Polars checks the results; "
            "pip install duckdb polars, or pick another --group"
        )

    if options.millrace is None:
        build = ["cargo", "build", "--profile", options.profile, "--quiet"]
        subprocess.run(build, cwd=ROOT, check=True)
    binary = options.millrace or ROOT / "target" / options.profile / "millrace"
    folder = options.folder or ROOT / "bench-data/generated" / str(size)
    inputs = Inputs(folder.resolve(), binary.resolve(), size)
    inputs.claim_folder()
    if options.quick:
        cases = [case for each in chosen.values() for case in each]
        print(quick.report(cases, inputs, options.runs, options.against))
        return
    interfaces: dict[str, Callable[[], Tool]] = {
        "command": lambda: millrace(inputs.millrace),
        "python": python_package,
        "rust": lambda: rust_library(options.profile),
    }
    tools = [interfaces[options.through](), *peers()]
    for tool in tools:
        if not tool.installed:
            print(f"{tool.name} is missing: {tool.advice}", file=sys.stderr)
    tools = [tool for tool in tools if tool.installed]

    unchecked = []
    for group, cases in chosen.items():
        contests = []
        for case in cases:
            contests.append(
                hold(case, options.peer_memory, tools, inputs, options.runs)
            )
            if group == "shapes" and not case.piped:
                inputs.remove(case.name)
        if group == "scaling" and options.case is None:
            table = scaling.report(inputs, options.runs)
        elif group == "serial" and options.case is None:
            table = serial.report(inputs, options.runs)
        elif group == "near" and options.case is None:
            table = near.report(inputs, options.runs)
        elif group == "arrow" and options.case is None:
            table = streams.report(inputs)
        elif contests:
            table = report.table(contests)
            runs = [dataclasses.asdict(contest) for contest in contests]
            (folder / f"{group}.json").write_text(json.dumps(runs, indent=1))
        else:
            continue
        if group in VALUE_GROUPS:
            table += f"\n\n{report.summary(contests)}"
            unchecked += [each.name for each in contests if not each.finishers()]
        (folder / f"{group}.md").write_text(f"{table}\n")
        print(f"\n## {group}\n\n{table}", flush=True)
    charted = [path for group in CHARTED if (path := folder / f"{group}.json").exists()]
    saved = [each for path in charted for each in json.loads(path.read_text())]
    (folder / "chart.svg").write_text(report.chart([*map(Contest.of_json, saved)]))
    print(f"\nThe tables, every run's figures and the chart are in {folder}")
    if unchecked:
        raise SystemExit(
            f"No peer confirmed millrace's answer to {', '.join(unchecked)}"
        )


if __name__ == "__main__":
    main()
