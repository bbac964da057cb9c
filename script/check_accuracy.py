#!/usr/bin/env python3
"""Measures how many wrong kernels the gate catches, and whether it blames innocent changes.

    script/check_accuracy.py mutants    # seeded mistakes in the built-in and example kernels
    script/check_accuracy.py rewrites   # changes that leave them right
    script/check_accuracy.py callables  # wrong and innocent edits to NumPy functions
    script/check_accuracy.py held-out   # edits that were written without a look at the checks
    script/check_accuracy.py studied    # the same, but their misses have guided the checks since
    script/check_accuracy.py comments   # the built-in suite, with a comment added to every kernel

Each run of the gate judges one change to each of several kernels, as one commit with its own seed.
"""

import argparse
import itertools
import json
import random
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import scratch_project
from mutants import callables
from mutants.mistakes import KINDS, Change, mistakes
from mutants.rewrites import rewrites
from mutants.subjects import SUBJECTS

QUICKLY = ("--rounds", "1", "--samples", "1", "--threshold", "100000")
ORACLE = Path(__file__).with_name("mutants") / "oracle.py"

Row = dict[str, Any]


def blame(row: Row) -> str | None:
    """The check that holds something against this row."""
    failed = (c["name"] for c in row["checks"] if c["status"] in ("failed", "changed", "error"))
    return next(failed, None) if row["fails"] else None


def commit(project: Path, message: str) -> None:
    author = ["-c", "user.name=bench-action", "-c", "user.email=bench-action@example.com"]
    subprocess.run(
        ["git", *author, "commit", "-qam", message, "--allow-empty"], cwd=project, check=True
    )


def judged(
    project: Path, original: Path, changes: Sequence[Change], flags: Sequence[str]
) -> Iterator[tuple[Change, Row]]:
    """While a change is yielded, it is in place in `project`."""
    queues = defaultdict(list)
    for change in changes:
        queues[change.subject.id].append(change)
    subprocess.run(["git", "checkout", "-qb", "change"], cwd=project, check=True)
    for number, turn in enumerate(itertools.zip_longest(*queues.values())):
        batch = [change for change in turn if change]
        subprocess.run(["git", "reset", "-q", "--hard", "main"], cwd=project, check=True)
        for change in batch:
            file = Path(change.subject.id, change.file)
            (project / file).write_text(change.applied((original / file).read_text()))
        commit(project, f"Change {number}")
        suites = [f"{change.subject.id}/bench.py" for change in batch]
        rows = {
            row["id"]: row
            for row in scratch_project.gate(project, *suites, *flags)[1]["benchmarks"]
        }
        yield from ((change, rows[change.subject.id]) for change in batch)


def is_wrong(device: str, original: Path, mutant: Path) -> str | None:
    """What the heavier check finds."""
    for each in [device, *["oclgrind"] * bool(shutil.which("oclgrind"))]:
        try:
            done = subprocess.run(
                [sys.executable, ORACLE, each, original, mutant],
                capture_output=True,
                text=True,
                timeout=600,
            )
        except subprocess.TimeoutExpired:
            return "it hangs"
        if done.returncode or done.stdout.strip():
            return done.stdout.strip() or f"it crashes: {done.stderr.strip()[-200:]}"
    return None


def chosen(options: argparse.Namespace, original: Path) -> list[Change]:
    """Of each kind, up to a number, drawn evenly from the subjects."""
    rng, found = random.Random(options.seed), defaultdict(lambda: defaultdict(list))
    make = mistakes if options.what == "mutants" else rewrites
    for subject in SUBJECTS:
        for change in make(subject, lambda file, id=subject.id: (original / id / file).read_text()):
            found[change.kind][subject.id].append(change)
    picked = []
    for by_subject in found.values():
        shuffled = [rng.sample(changes, len(changes)) for changes in by_subject.values()]
        picked += [c for turn in itertools.zip_longest(*shuffled) for c in turn if c][
            : options.most
        ]
    rng.shuffle(picked)
    part, parts = map(int, options.part.split("/"))
    return [change for change in picked if not options.only or change.subject.id in options.only][
        part - 1 :: parts
    ]


def kernels(project: Path, options: argparse.Namespace) -> Iterator[Row]:
    for subject in SUBJECTS:
        subject.write(project)
    scratch_project.write(project, {"bench.toml": "timeout = 30\n"})
    original = Path(shutil.copytree(project, project.with_name("original")))
    scratch_project.commit(project)
    flags = [*QUICKLY, "--device", options.device]
    earlier = map(json.loads, options.known.read_text().splitlines()) if options.known else ()
    known = {r["change"]: r["by"] for r in earlier if r["outcome"] in ("passed", "equivalent")}
    for change, row in judged(project, original, chosen(options, original), flags):
        id, by = change.subject.id, blame(row)
        what = change.described((original / id / change.file).read_text())
        if row["status"] == "error" and "does not build" in row["message"]:
            outcome, by = "does not build", row["message"]
        elif by or change.kind == "innocent":
            outcome = "blamed" if by else "passed"
        else:
            files = original / id / "bench.py", project / id / "bench.py"
            by = known[what] if what in known else is_wrong(options.device, *files)
            outcome = "passed" if by else "equivalent"
        yield {
            "kind": change.kind,
            "outcome": outcome,
            "by": by,
            "change": what,
            "message": row["message"] or row["note"],
        }


def comments(project: Path, options: argparse.Namespace) -> Iterator[Row]:
    scratch_project.add_builtin_suite(project)
    scratch_project.commit(project)
    subprocess.run(["git", "checkout", "-qb", "change"], cwd=project, check=True)
    for file in project.glob("kernels/**/*.cl"):
        file.write_text("// A comment.\n" + file.read_text())
    commit(project, f"Seed {options.seed}")
    flags = [*QUICKLY, "--device", options.device, *(options.flags or ["--filter", "*"])]
    for row in scratch_project.gate(project, *flags)[1]["benchmarks"]:
        outcome = (
            "blamed"
            if blame(row)
            else "unavailable"
            if row["status"] == "unavailable"
            else "passed"
        )
        informing = [
            f"{c['name']}: {c['message']}"
            for c in row["checks"]
            if c["status"] in ("info", "warning")
        ]
        yield {
            "kind": "innocent",
            "outcome": outcome,
            "by": blame(row),
            "change": row["id"],
            "message": row["message"],
            "informing": informing,
        }


def edited(project: Path, options: argparse.Namespace) -> Iterator[Row]:
    edits = callables.edits()
    chosen = {k: v for k, v in edits.items() if any(word in k for word in options.only or [""])}
    for name, (operation, _) in chosen.items():
        callables.write(project, name, operation, operation.old)
    scratch_project.commit(project)
    subprocess.run(["git", "checkout", "-qb", "change"], cwd=project, check=True)
    for name, (operation, new) in chosen.items():
        callables.write(project, name, operation, new)
    commit(project, f"Seed {options.seed}")
    for row in scratch_project.gate(project, *QUICKLY)[1]["benchmarks"]:
        yield {
            "kind": "innocent" if row["id"].startswith("innocent") else "callable",
            "outcome": "blamed" if blame(row) else "passed",
            "by": blame(row),
            "change": row["id"] + (", as a wrong result" if row["status"] == "failed" else ""),
            "message": row["message"] or row["note"],
        }


def written_apart(project: Path, options: argparse.Namespace) -> Iterator[Row]:
    """Each run has one edit of each subject in a file, all wrong or all innocent."""
    part, parts = map(int, options.part.split("/"))
    folder = Path(__file__).with_name("edits") / options.what
    for file in sorted(folder.glob("*.toml"))[part - 1 :: parts]:
        subjects = tomllib.loads(file.read_text())["subject"]
        subjects = [s for s in subjects if not options.only or s["name"] in options.only]
        root = project / file.stem
        files = {f"kernels/{k}": text for s in subjects for k, text in s["files"].items()}
        if not subjects:
            continue
        scratch_project.write(root, files | {"bench.toml": "timeout = 60\n"})
        scratch_project.commit(root)
        subprocess.run(["git", "checkout", "-qb", "change"], cwd=root, check=True)
        for is_wrong in (True, False):
            queues = [
                [(s["name"], e) for e in s["edit"] if e["wrong"] == is_wrong] for s in subjects
            ]
            for turn in itertools.zip_longest(*queues):
                edits, changed = dict(filter(None, turn)), dict(files)
                for edit in edits.values():
                    name = f"kernels/{edit['file']}"
                    changed[name] = changed[name].replace(edit["old"], edit["new"])
                scratch_project.write(root, changed)
                commit(root, f"Seed {options.seed}")
                rows = {r["id"]: r for r in scratch_project.gate(root, *QUICKLY)[1]["benchmarks"]}
                for id, edit in edits.items():
                    row = rows[id]
                    how = ", as a wrong result" if row["status"] == "failed" else ""
                    yield {
                        "kind": "wrong" if is_wrong else "innocent",
                        "outcome": "blamed" if row["fails"] else "passed",
                        "by": blame(row),
                        "change": f"{id}/{edit['name']}{how}",
                        "message": row["message"] or row["note"],
                    }


OTHERS = {
    "comments": comments,
    "callables": edited,
    "held-out": written_apart,
    "studied": written_apart,
}


def summarise(results: Sequence[Row]) -> None:
    print(
        f"{'kind':10} {'blamed':>7} {'of':>5} {'':>7} {'by the plain check':>19} {'equivalent':>11}"
    )
    for kind in (*KINDS, "all", "callable", "wrong", "innocent"):
        own = [r for r in results if r["kind"] == kind or (kind == "all" and r["kind"] in KINDS)]
        counted = [r for r in own if r["outcome"] in ("blamed", "passed")]
        blamed = [r for r in counted if r["outcome"] == "blamed"]
        if counted:
            plain = sum(r["by"] == "result" for r in blamed)
            same = sum(r["outcome"] == "equivalent" for r in own)
            share = len(blamed) / len(counted)
            print(f"{kind:10} {len(blamed):7} {len(counted):5} {share:7.1%} {plain:19} {same:11}")
    for r in results:
        if r["outcome"] == ("blamed" if r["kind"] == "innocent" else "passed"):
            print(f"{r['outcome']}: {r['kind']}: {r['change']}: {r['by']}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["mutants", "rewrites", *OTHERS, "summary"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--most", type=int, default=60, help="changes of each kind")
    parser.add_argument("--known", type=Path, metavar="FILE", help="kept heavy checks, to reuse")
    parser.add_argument("--only", action="append", metavar="SUBJECT")
    parser.add_argument("--part", default="1/1", metavar="I/N", help="to share the work out")
    parser.add_argument(
        "--keep", type=Path, metavar="FILE", help="add the results there; `summary` reads it"
    )
    options, options.flags = (parsed := parser.parse_known_args())[0], parsed[1]
    if options.flags and options.what != "comments":
        parser.error(f"only `comments` passes flags on to the gate: {' '.join(options.flags)}")
    if options.what == "summary":
        return summarise([json.loads(line) for line in options.keep.read_text().splitlines()])
    results = []
    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder, "project")).mkdir()
        for result in OTHERS.get(options.what, kernels)(project, options):
            results.append(result)
            if options.keep:
                with options.keep.open("a") as file:
                    print(json.dumps(result), file=file)
    return summarise(results)


if __name__ == "__main__":
    main()
