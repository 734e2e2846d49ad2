"""The inputs. Each is made once, by a shell command that writes it to standard output, `file` or `folder`."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import tpch
from datasets import DATASETS

HERE = Path(__file__).resolve().parent

# In a recipe, $M is millrace, $N the size in bytes, and @name another input. `whole` cuts at a line end.
RECIPES = {
    **{
        kind: f"$M gen {kind} $N"
        for kind in ["tera", "urls", "text", "stations", "events"]
    },
    "events.csv": r"""awk -F'\t' '{print "\"" $1 "\"," $2 "," $3 ",\"" $4 "\""}' @events | whole""",
    "events.jsonl": r"""awk -F'\t' '{printf "{\"n\":%d,\"user\":\"%s\",\"amount\":%s,\"at\":%s,\"page\":\"%s\"}\n",
        NR, $1, $2, $3, $4}' @events | whole""",
    "numbered": r"""awk '{print NR "\t" $0}' @events | whole""",
    "users": r"$M agg -t '\t' --by 1 --count --sum 2 @events",
    "fifth-of-text": "$M gen text $((N / 5))",
    "ten-times-tera": "$M gen tera $((N * 10))",
    "three-lines": r"printf 'b\nc\na\n'",
    "presorted": "$M sort @urls",
    "reversed": "$M sort -r @urls",
    "all-equal": 'yes "$(head -n 1 @tera)" | whole',
    "few-distinct": "awk 'NR <= 20 {line[NR] = $0} {print line[1 + int(rand() * (NR < 20 ? NR : 20))]}' @tera",
    "one-hot-key": r"""awk '{print NR % 2 ? "u000000000000" substr($0, 14) : $0}' @events""",
    "shared-prefix": """awk 'BEGIN {p = sprintf("%0200d", 0)} {print p substr($0, 1, 10)}' @tera | whole""",
    "2-byte-lines": r"head -c $((N / 200)) /dev/urandom | base64 | fold -w1 > t; while cat t; do :; done | whole",
    "100KB-lines": r"""awk '{printf "%s%s", $0, NR % 1000 ? " " : "\n"}' @tera""",
    "incompressible": r"head -c $N /dev/urandom | tr '\t\r' '\n\n'; echo",
    "long-words": """awk '{gsub(/ /, "_international_ "); print}' @text | whole""",
    "non-ascii": "sed 'y/aeiou/\\xc3\\xc4\\xc5\\xc6\\xc7/' @text | iconv -f latin1 -t utf-8 | whole",
    "tera.gz": "gzip -1 < @tera",
    "small-files": "mkdir folder; split -a 4 -l $((N / 10000000 + (N < 10000000))) @tera folder/",
    **{name: f'"$PYTHON" "$SUITE/datasets.py" {name} $N file' for name in DATASETS},
    **tpch.RECIPES,
    "documents-zstd": "mkdir folder; split -n l/8 --filter 'zstd -q > $FILE.jsonl.zst' @documents.jsonl folder/",
    **{
        f"groups-{tool}": "mkdir folder; head -n 1 @groups.csv > header; tail -n +2 @groups.csv > rows; "
        f"split -n l/8 --filter 'cat header - | {tool} -q > $FILE.csv.{to}' rows folder/"
        for tool, to in [("gzip", "gz"), ("zstd", "zst")]
    },
    "shapes.jsonl": r"""sed -E -e '1~3s/"sold":"[^"]*",//' -e '1~4s/^\{(.*),("note":.*)\}$/{\2,\1}/' \
        -e '1~5s/"quantity"/"gift":{"wrap":true,"to":["a"]},&/' -e '1~7s/,"url":"[^"]*"//' @shop.jsonl""",
    "nested-gzip": "mkdir folder; split -n l/8 --filter 'gzip > $FILE.jsonl.gz' @nested.jsonl folder/",
    "sizes": r"""awk -F'\t' '{n = $3 % 9973; printf "%.1f%s\t%s\tlib-%d.%d.%d\t%g\t%s\n", n / 10,
        substr("KMG", 1 + $3 % 3, 1), substr("JanFebMarAprMayJunJulAugSepOctNovDec", 1 + 3 * ($3 % 12), 3),
        n % 7, n % 101, $3 % 1009, $2 * 10 ^ (n % 19 - 9), $1}' @events | whole""",
    "text-ru": "LC_ALL=C.UTF-8 sed 'y/abcdefghijklmnopqrstuvwxyz/абцдефгхийклмнопярстувжщыз/' @text | whole",
    "pages": "cut -f 4 @events > t; cat t t t t t t t t | whole",
    "access.log": r"""awk -F'\t' '{n = $3; printf "10.%d.%d.%d - - [%02d/Mar/2026:%02d:%02d:%02d +0000] \"GET %s HTTP/1.1\" %d %d \"-\" \"Agent/%d (Linux)\"\n",
        n % 7, n % 251, n % 241, 1 + n % 28, n % 24, n % 59, n % 53, $4, n % 17 ? 200 : 404, n % 99991, n % 97}' @events | whole""",
    "groups.csv.gz": "gzip < @groups.csv",
    # A stable sort by a key that no line has is a copy.
    **{
        f"groups.csv.{to}": f"$M sort -s -k999 @groups.csv -o copy.{to}; cat copy.{to}"
        for to in ["bgz", "zst", "bz2", "xz"]
    },
    "sorted-eighths": "mkdir folder; split -n l/8 --filter '$M sort -o $FILE' @tera folder/",
}


@dataclass(frozen=True)
class Inputs:
    folder: Path
    millrace: Path
    size: int

    def claim_folder(self) -> None:
        """Notes the size in the folder, so that inputs of one size are never reused for another."""
        self.folder.mkdir(parents=True, exist_ok=True)
        note = self.folder / "size"
        if not note.exists():
            note.write_text(f"{self.size}\n")
        elif (size := int(note.read_text())) != self.size:
            raise SystemExit(f"{self.folder} has inputs for --size {size}")

    def small(self) -> "Inputs":
        return replace(self, folder=self.folder / "1MB", size=10**6)

    def path(self, name: str) -> Path:
        """The input called `name`, which is made if it is not there."""
        path = self.folder / name
        if not path.exists():
            self.make(name, path)
        return path

    def make(self, name: str, path: Path) -> None:
        recipe = RECIPES[name]
        for other in sorted(RECIPES, key=len, reverse=True):
            if f"@{other}" in recipe:
                recipe = recipe.replace(f"@{other}", f"../{self.path(other).name}")
        work = self.folder / "making"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        with (work / "file").open("wb") as out:
            subprocess.run(
                ["bash", "-ec", f"whole() {{ head -c $N | sed '$d'; }}; {recipe}"],
                cwd=work,
                env=dict(
                    os.environ,
                    LC_ALL="C",
                    M=str(self.millrace),
                    N=str(self.size),
                    PYTHON=sys.executable,
                    SUITE=str(HERE),
                ),
                stdout=out,
                check=True,
            )
        (work / "folder" if (work / "folder").exists() else work / "file").rename(path)
        shutil.rmtree(work)
        # Or its write-back would run beside the first job.
        os.sync()

    def remove(self, name: str) -> None:
        path = self.folder / name
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
