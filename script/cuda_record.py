#!/usr/bin/env python3
"""Records what a suite's benchmarks ask of the CUDA driver, for tests that have no GPU.

Run it in the project's root. It writes one JSON object, by benchmark id.
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from bench_action.worker.messages import Discover, Prepare, WarmUp
from bench_action.worker.protocol import Start, Target
from bench_action.worker.session import Session


def recorded(session: Session, target: Target) -> dict[str, object]:
    description = Prepare(target, describe=True).answer(session)
    WarmUp().answer(session)
    backend = session.runner.backend
    recording = asdict(backend.recording)
    for step in recording["steps"]:
        step["site"] = step["site"] and (os.path.relpath(step["site"][0]), step["site"][1])
    times = backend.launch_times()
    return {"recording": recording, "description": asdict(description), "times": times}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a benchmark file")
    parser.add_argument("output", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="GLOB")
    options = parser.parse_args()
    file, root, found = options.file.resolve(), str(Path.cwd()), {}
    with tempfile.TemporaryDirectory() as scratch:
        checkout = {"root": root, "site": scratch, "others": [], "shared": [], "edited": ""}
        checkout |= {"is_built": False, "python_path": []}
        session = Session(Start("auto", Path(scratch), "head", checkout))
        for id in (d.spec["id"] for d in Discover(file, file.parent).answer(session)):
            if any(fnmatchcase(id, pattern) for pattern in options.patterns):
                found[id] = recorded(session, Target(file, file.parent, id))
    options.output.write_text(json.dumps(found, default=bytes.hex))


if __name__ == "__main__":
    main()
