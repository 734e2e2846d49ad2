"""One case: millrace and each peer in turn."""

import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from inputs import HERE, Inputs
from jobs import BUDGET, JOBS, Case
from measure import Measure, measure, same_output
from model import PARQUET
from tools import Tool, command_of, words

# A peer that takes this many times the time to beat is stopped, and is not run again.
PATIENCE = 1.3


@dataclass
class Contest:
    name: str
    small: bool
    # The seconds that it takes to copy the input.
    floor: float
    runs: dict[str, list[Measure]] = field(default_factory=dict)
    # The seconds that the codecs of Parquet take by themselves, if the job has any.
    codecs: float | None = None

    @classmethod
    def of_json(cls, saved: dict[str, Any]) -> "Contest":
        runs = {
            tool: [Measure(**run) for run in each]
            for tool, each in saved["runs"].items()
        }
        return cls(
            saved["name"], saved["small"], saved["floor"], runs, saved.get("codecs")
        )

    def median(self, tool: str) -> Measure:
        runs = self.runs[tool]
        middle = statistics.median_low(run.seconds for run in runs)
        faults = [run for run in runs if run.fault]
        return (faults or [run for run in runs if run.seconds == middle])[0]

    def finishers(self) -> list[str]:
        peers = (tool for tool in self.runs if tool != "millrace")
        return [tool for tool in peers if not self.median(tool).fault]

    def to_beat(self) -> str | None:
        """The fastest peer that finished with the right result."""
        finishers = self.finishers()
        return min(finishers, key=lambda tool: self.median(tool).seconds, default=None)

    def ratio(self, tool: str) -> float:
        return self.median(tool).seconds / self.median("millrace").seconds


def hold(
    case: Case, peer_mib: int, tools: list[Tool], inputs: Inputs, runs: int
) -> Contest:
    """`tools` starts with millrace."""
    inputs = inputs.small() if case.small else inputs
    paths = [inputs.path(name) for name in case.inputs]
    work, expected = inputs.folder / "work", inputs.folder / "expected"
    copy = f"find {words(*paths)} -type f -exec cat {{}} + > out"
    # The first copy brings the input into the page cache.
    floor = min(measure(copy, work).seconds for _ in "12")
    contest = Contest(case.name, case.small, floor)
    expected.unlink(missing_ok=True)
    for _ in range(runs):
        for tool in tools:
            budget = BUDGET if tool is tools[0] else peer_mib
            command = command_of(tool, case, paths, budget)
            if command is None or is_out(contest, tool.name):
                continue
            leader = contest.to_beat()
            racing = tool.name not in contest.runs
            limit = (
                PATIENCE * contest.median(leader).seconds if leader and racing else None
            )
            # Python's peers take a moment to get going.
            run = measure(command, work, tool.announces, limit and max(limit, 1))
            if not run.fault and not expected.exists():
                (work / "out").rename(expected)
            elif not run.fault and not agrees(case, tool, expected, work / "out"):
                run = replace(run, fault="wrong output")
            contest.runs.setdefault(tool.name, []).append(run)
            print(f"{case.name}, {budget} MiB, {tool.name}: {run}", file=sys.stderr)
            if run.fault and tool is tools[0]:
                raise SystemExit(f"millrace {run.fault}")
    job = JOBS[case.job]
    if PARQUET in [job.result_format, *(table.format for table in job.tables)]:
        script = [sys.executable, HERE / "codec_floor.py", job.arguments, expected]
        contest.codecs = float(subprocess.check_output([*map(str, script + paths)]))
    shutil.rmtree(work)
    expected.unlink()
    return contest


def agrees(case: Case, tool: Tool, expected: Path, result: Path) -> bool:
    """Whether a result is the same as millrace's first. millrace itself must always repeat its bytes."""
    is_engine = tool.announces and tool.name != "millrace"
    if case.by_value and is_engine:
        # The check has a process of its own, as each command would inherit the peak memory of this one.
        check = [
            sys.executable,
            str(HERE / "values.py"),
            case.job,
            str(expected),
            str(result),
        ]
        return subprocess.run(check, check=False).returncode == 0
    return same_output(result, expected, tool.compare_through)


def is_out(contest: Contest, tool: str) -> bool:
    """Whether a peer has had its run, and needs no more."""
    has_run = tool != "millrace" and tool in contest.runs
    return has_run and tool != contest.to_beat()
