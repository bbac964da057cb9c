"""Serves the stand-in until it is stopped. The first line of output is its address."""

import argparse
import contextlib
import threading
from pathlib import Path

from tests.github.standin import GitHub

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("origin", type=Path, help="the git repository that plays GitHub's")
parser.add_argument("--port", type=int, default=0)
parser.add_argument("--act-artifacts", type=Path, help="act's --artifact-server-path")
arguments = parser.parse_args()

with GitHub(arguments.origin, arguments.port, arguments.act_artifacts) as github:
    print(github.url, flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        threading.Event().wait()
