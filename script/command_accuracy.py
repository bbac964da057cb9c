#!/usr/bin/env python3
"""Counts false alarms and caught slowdowns on Google Benchmark, Go and pytest-benchmark projects.

Each trial is one whole `bench-action run --against main`, builds included. In one trial of four,
two of the project's four benchmarks get 10% more input. Needs a C++ compiler with Google Benchmark,
Go, and pytest with pytest-benchmark. Exits 0 if under 1 unchanged run in 100 raised an alarm and
at least 9 slowdowns in 10 were caught.
"""

import argparse
import shlex
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from scratch_project import commit, gate, write

PROJECTS = Path(__file__).with_name("command_projects")
TOOLS = ("google", "go", "pytest")
NAMES = ("Hash", "Sum", "Tally", "Parse")


class Campaign:
    def __init__(self, tool: str, project: Path, python: str) -> None:
        self.tool, self.project = tool, project
        self.counts: Counter[str] = Counter()
        self.seconds = 0.0
        shutil.copytree(PROJECTS / tool, project)
        config = (project / "bench.toml").read_text()
        write(project, {"bench.toml": config.replace("python -m", f"{shlex.quote(python)} -m")})
        self.sizes = next(project.glob("sizes.*"))
        self.original = self.sizes.read_text()
        commit(project)

    def trial(self, budget: float) -> None:
        number = self.counts["runs"]
        slowed = NAMES[number // 4 % 2 :: 2] if number % 4 == 1 else ()
        text = self.original
        for name in slowed:
            text = text.replace(f"{name}Size = 1000", f"{name}Size = 1100")
        self.sizes.write_text(text)
        started = time.monotonic()
        status, report = gate(self.project, "--time-budget", str(budget))
        self.seconds += time.monotonic() - started

        rows = [
            row
            for row in report["benchmarks"]
            if row["unit"] == "ns" and ":" not in row["id"].replace("::", "")
        ]
        if len(rows) != len(NAMES) or any(row["change"] is None for row in rows):
            sys.exit(f"{self.tool}: {rows[0]['message'] or rows[0]['note']}\n{rows[0]['log']}")
        self.counts.update(runs=1, unchanged_runs=not slowed, alarms=status and not slowed)
        for row in rows:
            is_slowed = any(name.lower() in row["id"].lower() for name in slowed)
            kind = "slowed" if is_slowed else "same"
            self.counts.update([kind, f"{kind} {'failed' if row['fails'] else row['outcome']}"])
            if row["fails"] != is_slowed:
                change = f"{row['change']:+.1%} in {row['rounds']} rounds"
                print(f"{row['id']}, {kind}: {row['outcome']}, {change}", file=sys.stderr)


def line(name: str, counts: Counter[str], seconds: float) -> str:
    shares = [
        ("alarms", "unchanged_runs"),
        ("same failed", "same"),
        ("same inconclusive", "same"),
        ("slowed failed", "slowed"),
    ]
    cells = [f"{counts[part]} of {counts[whole]}" for part, whole in shares]
    return f"| {name} | {' | '.join(cells)} | {seconds / counts['runs']:.1f} s |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=12, help="shared between the tools")
    parser.add_argument("--time-budget", type=float, default=10, help="seconds, for each trial")
    parser.add_argument("--tool", action="append", choices=TOOLS, help="by default, all")
    parser.add_argument("--python", default=sys.executable, help="one with pytest-benchmark")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        campaigns = [Campaign(t, Path(folder, t), options.python) for t in options.tool or TOOLS]
        while True:
            # By turns, so that every tool meets the same moods of the machine.
            owed = [c for c in campaigns if c.counts["runs"] < 2]
            if not owed and sum(c.seconds for c in campaigns) > 60 * options.minutes:
                break
            min(owed or campaigns, key=lambda campaign: campaign.seconds).trial(options.time_budget)

    print(
        "| tool | unchanged runs failed | unchanged benchmarks blamed | left inconclusive", end=""
    )
    print(" | +10% caught | a run |\n|---|---|---|---|---|---|")
    for campaign in campaigns:
        print(line(campaign.tool, campaign.counts, campaign.seconds))
    total = sum((campaign.counts for campaign in campaigns), Counter[str]())
    print(line("all", total, sum(campaign.seconds for campaign in campaigns)))
    is_quiet = 100 * total["alarms"] < total["unchanged_runs"]
    return int(not (is_quiet and 10 * total["slowed failed"] >= 9 * total["slowed"]))


if __name__ == "__main__":
    sys.exit(main())
