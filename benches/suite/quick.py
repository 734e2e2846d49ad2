"""The quick mode: this build of millrace against the one that the last quick run measured, with no peer.

The earlier build is run again, in turn with this one, because times on a shared machine drift from run to run.
"""

import shutil
from pathlib import Path
from statistics import geometric_mean

from inputs import Inputs
from jobs import BUDGET, Case
from measure import Measure, measure, same_output
from report import markdown
from tools import command_of, millrace


def best_runs(
    case: Case, builds: list[Path], inputs: Inputs, runs: int
) -> tuple[list[Measure], bool]:
    """The fastest run of each build, and whether they all wrote the same bytes."""
    inputs = inputs.small() if case.small else inputs
    paths = [inputs.path(name) for name in case.inputs]
    folders = [inputs.folder / f"work-{number}" for number in range(len(builds))]
    commands = [command_of(millrace(build), case, paths, BUDGET) for build in builds]
    rounds = [
        [measure(command or "", folder) for command, folder in zip(commands, folders)]
        for _ in range(runs)
    ]
    for run in (run for each in rounds for run in each if run.fault):
        raise SystemExit(f"{case.name}: millrace {run.fault}")
    is_same = same_output(folders[0] / "out", folders[-1] / "out", "")
    for folder in folders:
        shutil.rmtree(folder)
    return [min(each, key=lambda run: run.seconds) for each in zip(*rounds)], is_same


def report(cases: list[Case], inputs: Inputs, runs: int, against: Path | None) -> str:
    """Unless another build is given to run `against`, this one is kept for the next quick run."""
    kept = inputs.folder / "millrace-last"
    earlier = (against or kept).resolve()
    builds = [inputs.millrace, *([earlier] if against or kept.exists() else [])]
    rows, ratios = [], []
    for case in cases:
        (now, *others), is_same = best_runs(case, builds, inputs, runs)
        row = [case.name, f"{now.seconds:.3f}", f"{now.cpu_seconds:.2f}"]
        row.append(str(now.peak_mib))
        for before in others:
            ratios.append(now.seconds / before.seconds)
            row += [f"{before.seconds:.3f}", f"{ratios[-1]:.2f}"]
            row.append("same" if is_same else "DIFFERS")
        rows.append(row)
    head = ["Job", "Seconds", "CPU", "Peak MiB"]
    if against is None:
        shutil.copy(inputs.millrace, kept)
    if not ratios:
        return (
            f"{markdown(head, rows)}\n\nThe next quick run is compared with this build."
        )
    table = markdown([*head, "Before", "Now / before", "Output"], rows)
    return f"{table}\n\nThe geometric mean of now / before is {geometric_mean(ratios):.2f}."
