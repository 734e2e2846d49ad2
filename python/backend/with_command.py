"""The package's build backend. It is maturin's, but puts the `millrace` command in the wheel beside the module.

A console script would start Python first, which takes longer than the command needs for a small job.
Arguments in the setting `maturin.build-args`, such as `--features millrace/yarn`, go to both cargo and maturin.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin

Settings = Mapping[str, Any] | None

# Otherwise maturin warns that pyproject.toml does not name it as the backend.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


@contextmanager
def scripts_folder() -> Iterator[Path]:
    """Makes the folder whose files maturin installs as commands, and removes it afterwards."""
    scripts = Path("data/scripts")
    scripts.mkdir(parents=True, exist_ok=True)
    try:
        yield scripts
    finally:
        shutil.rmtree(scripts.parent)


def build_command(arguments: list[str]) -> Path:
    """Builds the command, and returns its path."""
    # With both packages named, the library is built once, with the features that the module needs.
    targets = ["--package", "millrace", "--package", "millrace-python", "--bin", "millrace"]
    cargo = ["cargo", "build", "--message-format=json-render-diagnostics", *targets, *arguments]
    lines = subprocess.run(cargo, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return next(Path(path) for line in lines if (path := json.loads(line).get("executable")))


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    """Builds the wheel, as PEP 517 specifies."""
    if shutil.which("cargo") is None:
        raise SystemExit("building millrace needs Rust's cargo on the PATH")
    arguments = ["--locked", *maturin.get_maturin_pep517_args(config_settings)]
    if not any(argument.startswith("--profile") for argument in arguments):
        arguments.append("--profile=release")
    with scripts_folder() as scripts:
        shutil.copy(build_command(arguments), scripts)
        return maturin.build_wheel(wheel_directory, {"maturin.build-args": arguments}, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    """Builds the archive of the sources, as PEP 517 specifies."""
    with scripts_folder():
        return maturin.build_sdist(sdist_directory, config_settings)
