"""The command with which each tool runs a job, and how to install a missing one."""

import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from calls import calls
from engines import ENGINES, THREADS
from inputs import HERE
from jobs import JOBS, Case

MAPPER, REDUCER = "mawk -f mapper.awk", "mawk -f reducer.awk"
SCRIPTS = HERE.parent / "streaming"
SORT = os.environ.get("SORT", "sort")

# Takes a job, its inputs and a budget in MiB. Gives a shell command that writes `out`, if it has such a job.
Command = Callable[[str, list[Path], int], str | None]


@dataclass(frozen=True)
class Tool:
    name: str
    command: Command
    installed: bool = True
    advice: str = ""
    # It prints a line when it is ready and another when it is done, and is timed between them.
    announces: bool = False
    # A filter for both outputs, if its own cannot be the same bytes.
    compare_through: str = ""


def words(*all_words: object) -> str:
    return shlex.join(map(str, all_words))


def command_of(tool: Tool, case: Case, paths: list[Path], mib: int) -> str | None:
    """The shell command with which a tool runs a case on the inputs at `paths`, if it has that job."""
    command = tool.command(case.job, [Path("/dev/stdin")] if case.piped else paths, mib)
    return f"cat {words(*paths)} | {command}" if command and case.piped else command


def streaming(command: str, text: Path) -> str:
    files = f"{SCRIPTS}/mapper.awk,{SCRIPTS}/reducer.awk"
    job = words("-files", files, "-input", text, "-output", "parts")
    job += " " + words("-mapper", MAPPER, "-reducer", REDUCER)
    return f"{command} {job} && mv parts/part-00000 out"


def millrace(binary: Path, threads: int = THREADS) -> Tool:
    def command(job: str, inputs: list[Path], mib: int) -> str:
        options = [f"--memory={mib}M", f"--parallel={threads}", "--temp-dir=."]
        places = {f"{{{index}}}": path for index, path in enumerate(inputs)}
        arguments = shlex.split(JOBS[job].arguments)
        start = words(binary, *(places.get(word, word) for word in arguments), *options)
        if job == "stream":
            return streaming(start, inputs[0])
        unplaced = [path for place, path in places.items() if place not in arguments]
        run, code = f"{start} -o out {words(*unplaced)}", JOBS[job].exit_code
        return f"{run}; test $? = {code}" if code else run

    return Tool("millrace", command)


def python_package() -> Tool:
    """The installed package, in place of the command."""

    def command(job: str, inputs: list[Path], mib: int) -> str:
        return words(sys.executable, HERE / "calls.py", job, mib, "out", *inputs)

    return Tool("millrace", command, announces=True)


def rust_library(profile: str) -> Tool:
    """The program `benches/plans.rs`, in place of the command."""
    build = ["cargo", "build", f"--profile={profile}", "--bench=plans"]
    said = subprocess.check_output([*build, "--message-format=json"], cwd=HERE)
    built = [json.loads(line) for line in said.splitlines()]
    plans = [each for each in built if each.get("target", {}).get("name") == "plans"]

    def command(job: str, inputs: list[Path], mib: int) -> str:
        steps = json.dumps(calls(job, [*map(str, inputs)]))
        return words(plans[0]["executable"], mib, "out", steps)

    return Tool("millrace", command, announces=True)


def sort_like(program: str) -> Command:
    def command(job: str, inputs: list[Path], mib: int) -> str | None:
        if not JOBS[job].gnu:
            return None
        options = [f"-S{mib}M", f"--parallel={THREADS}", "-T.", "-o", "out"]
        sort, path = (
            words(program, *shlex.split(JOBS[job].arguments)[1:], *options),
            inputs[0],
        )
        if path.is_dir():
            return f"find {words(path)} -type f -print0 | {sort} --files0-from=-"
        if path.suffix == ".gz":
            return f"gzip -dc {words(path)} | {sort}"
        return f"{sort} {words(path)}"

    return command


def has_package(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def engine(name: str, title: str) -> Tool:
    def command(job: str, inputs: list[Path], mib: int) -> str | None:
        run = words(sys.executable, HERE / "engines.py", name, job, mib, "out", *inputs)
        return f"POLARS_TEMP_DIR=. {run}" if JOBS[job].sql else None

    package = ENGINES[name][0].split(".")[0]
    return Tool(
        title, command, has_package(package), f"pip install {package}", announces=True
    )


def xan(job: str, inputs: list[Path], mib: int) -> str | None:
    if JOBS[job].xan:
        return f"xan {JOBS[job].xan} -o out {words(inputs[0])}"
    options = f"--external --no-headers --numeric --select 1 --memory-limit {mib}"
    sort = f"xan sort {options} --tmp-dir . -o out {words(inputs[0])}"
    return sort if job == "sort-csv" else None


def qsv(job: str, inputs: list[Path], _mib: int) -> str | None:
    diff = f"qsv diff --key id --sort-columns id -j {THREADS} -o out {words(*inputs)}"
    return diff if job == "diff" else None


def miller(job: str, inputs: list[Path], _mib: int) -> str | None:
    verb = JOBS[job].miller
    return f"mlr --csv {verb} {words(inputs[0])} > out" if verb else None


def pipeline(job: str, inputs: list[Path], mib: int) -> str | None:
    steps = f"{MAPPER} {words(inputs[0])} | {SORT} -S{mib}M -T. | {REDUCER} > out"
    return f"cp {words(SCRIPTS)}/*.awk . && {steps}" if job == "stream" else None


def hadoop(job: str, inputs: list[Path], _mib: int) -> str | None:
    slots = f"-D mapreduce.local.map.tasks.maximum={THREADS}"
    command = streaming(f"{os.environ['HADOOP_STREAMING']} {slots}", inputs[0])
    return command if job == "stream" else None


def is_sort(program: str, maker: str) -> bool:
    if shutil.which(program) is None:
        return False
    version = subprocess.run([program, "--version"], capture_output=True, check=False)
    return maker.encode() in version.stdout


def peers() -> list[Tool]:
    """The likely winners come first, so that the others can be stopped early."""
    uutils = os.environ.get("UU_SORT", "uu-sort")
    return [
        engine("polars", "Polars"),
        engine("duckdb", "DuckDB"),
        engine("clickhouse", "ClickHouse"),
        Tool(
            "GNU sort",
            sort_like(SORT),
            is_sort(SORT, "GNU"),
            "install a current coreutils, and set SORT to its sort",
        ),
        Tool(
            "uutils sort",
            sort_like(uutils),
            is_sort(uutils, "uutils"),
            "cargo install uu_sort --root DIR, and set UU_SORT to DIR/bin/sort",
        ),
        # In a sort, it takes one numeric column, and quotes only where it must.
        Tool(
            "xan",
            xan,
            shutil.which("xan") is not None,
            "cargo install --locked xan",
            compare_through="cut -d, -f2",
        ),
        # It prints a changed row twice, and sorts by text. So only the keys are compared.
        Tool(
            "qsv",
            qsv,
            shutil.which("qsv") is not None,
            "cargo install --locked qsv --features feature_capable",
            compare_through="""(awk -F, 'NR == 1 {while ($++c != "id");} {print $c}' | sort -u)""",
        ),
        Tool("Miller", miller, shutil.which("mlr") is not None, "install miller"),
        Tool("pipeline", pipeline, shutil.which("mawk") is not None, "install mawk"),
        Tool(
            "Hadoop",
            hadoop,
            "HADOOP_STREAMING" in os.environ,
            "set HADOOP_STREAMING to `hadoop jar hadoop-streaming.jar`",
        ),
    ]
