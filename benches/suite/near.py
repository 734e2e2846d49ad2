"""The near group: how well and how fast near-duplicates are removed at a similarity of 0.8."""

import html
import json
import random
import re
import subprocess
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from engines import THREADS
from inputs import HERE, Inputs
from jobs import BUDGET
from measure import Measure, measure
from near_peers import PEERS
from report import markdown
from tools import has_package, words

# These come with a Rust toolchain's documentation.
BOOKS = "book reference nomicon cargo rustc rustdoc rust-by-example edition-guide embedded-book unstable-book"
# The lowest similarity of each row of the curve.
STEPS = [0.0, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9]
ROUNDS = 3
# datatrove would take minutes on more than this.
SMALL_SIZE = 25 * 10**6


def shingles(text: list[str]) -> set[tuple[str, ...]]:
    plain = unicodedata.normalize("NFKC", " ".join(text)).lower()
    gaps = {ord(c): " " for c in set(plain) if unicodedata.category(c)[0] == "P"}
    norm = plain.translate(gaps).split()
    return set(zip(*(norm[start:] for start in range(5)), strict=False))


def passages(rng: random.Random) -> Iterator[list[str]]:
    """Cuts the books' paragraphs into passages of 50 to 400 words, and leaves out those that repeat earlier ones."""
    root = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    seen: set[tuple[str, ...]] = set()
    for book in BOOKS.split():
        page = Path(root, "share/doc/rust/html", book, "print.html").read_text()
        prose = " ".join(re.findall(r"<p>(.*?)</p>", page, re.DOTALL))
        text, start = html.unescape(re.sub(r"<[^>]*>", "", prose)).split(), 0
        while (end := start + rng.randint(50, 400)) <= len(text):
            own = shingles(text[start:end])
            if len(own & seen) < len(own) / 10:
                yield text[start:end]
            seen |= own
            start = end


def edited(text: list[str], rng: random.Random) -> list[str]:
    """Replaces, inserts or deletes words and phrases, until about a random share of the runs has changed."""
    text, left = list(text), rng.uniform(0, 0.35) * len(text)
    while left > 0:
        at, cut, added = rng.randrange(len(text)), *rng.choices([0, 1, 1, 2, 8], k=2)
        text[at : at + cut] = rng.choices(text, k=added)
        left -= 4 + max(cut, added)
    return text


def plant(path: Path, seed: int) -> list[float]:
    """Writes each passage and an edited copy, as the ids 2n and 2n + 1. Gives the exact similarity of each pair."""
    rng, similarities = random.Random(seed), []
    with path.open("w") as out:
        for number, text in enumerate(passages(rng)):
            pair = [text, edited(text, rng)]
            one, other = map(shingles, pair)
            similarities.append(len(one & other) / len(one | other))
            for id_, each in enumerate(pair, 2 * number):
                print(json.dumps({"id": str(id_), "text": " ".join(each)}), file=out)
    return similarities


def remove(tool: str, corpus: Path, inputs: Inputs) -> tuple[Measure, set[int]]:
    """Runs a tool, and gives the ids that it has kept."""
    work, is_peer = inputs.folder / "work", tool in PEERS
    if is_peer:
        command = words(sys.executable, HERE / "near_peers.py", tool, corpus, "out")
    else:
        options = f"--memory={BUDGET}M --parallel={THREADS} --temp-dir=. -o out"
        command = f"{words(inputs.millrace)} dedup --by text --near 0.8 {options} {words(corpus)}"
    run = measure(command, work, announces=is_peer)
    print(f"near, {corpus.name}, {tool}: {run}", file=sys.stderr)
    if run.fault:
        raise SystemExit(f"{tool} {run.fault}")
    with (work / "out").open("rb") as kept:
        found = (re.search(rb'"id": ?"?(\d+)', line) for line in kept)
        ids = {int(id_[1]) for id_ in found if id_}
    (work / "out").unlink()
    return run, ids


def curve(tools: list[str], inputs: Inputs) -> list[list[str]]:
    merged: dict[str, list[bool]] = {tool: [] for tool in tools}
    steps, corpus = [], inputs.folder / "planted.jsonl"
    for seed in range(ROUNDS):
        similarities = plant(corpus, seed)
        steps += [max(step for step in STEPS if step <= each) for each in similarities]
        for tool in tools:
            kept = remove(tool, corpus, inputs)[1]
            merged[tool] += [
                not {2 * n, 2 * n + 1} <= kept for n in range(len(similarities))
            ]
    rows = [["Similarity from", "Pairs", *tools]]
    for step in STEPS:
        pairs = [n for n, own in enumerate(steps) if own == step]
        shares = (sum(merged[tool][n] for n in pairs) / len(pairs) for tool in tools)
        rows.append([str(step), str(len(pairs)), *(f"{s:.2%}" for s in shares)])
    return rows


def speeds(tools: list[str], inputs: Inputs, runs: int) -> list[list[str]]:
    """The peers run once. datatrove has a smaller corpus of the same kind, which millrace gets too."""
    small = Inputs(
        inputs.folder / "near", inputs.millrace, min(inputs.size, SMALL_SIZE)
    )
    contests = [(tool, small) for tool in tools if tool != "rensa"]
    contests += [(tool, inputs) for tool in tools if tool != "datatrove"]
    rows = [["Tool", "Input MB", "Seconds", "MB/s", "Peak MiB", "Records kept"]]
    for tool, sized in contests:
        corpus = sized.path("near-documents.jsonl")
        results = [
            remove(tool, corpus, inputs) for _ in range(1 if tool in PEERS else runs)
        ]
        run, kept = sorted(results, key=lambda each: each[0].seconds)[len(results) // 2]
        size = corpus.stat().st_size / 1e6
        figures = f"{size:.0f} {run.seconds:.2f} {size / run.seconds:.1f} {run.peak_mib} {len(kept)}"
        rows.append([tool, *figures.split()])
    return rows


def report(inputs: Inputs, runs: int) -> str:
    for peer in PEERS:
        if not has_package(peer):
            advice = (
                "pip install rensa datatrove orjson regex spacy tokenizers 'xxhash<4'"
            )
            print(f"{peer} is missing: {advice}", file=sys.stderr)
    tools = ["millrace", *filter(has_package, PEERS)]
    # The speeds come first, since each command inherits the peak memory of this process.
    tables = [speeds(tools, inputs, runs), curve(tools, inputs)]
    return "\n\n".join(markdown(head, rows) for head, *rows in tables)
