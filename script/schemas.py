#!/usr/bin/env python3
"""Rewrites docs/schema/ from the models. A test checks that it is up to date."""

import json
from pathlib import Path
from typing import Any

from bench_action.config import Config
from bench_action.history.model import Bisection, History
from bench_action.results.model import Results
from bench_action.verdict.calibration import Calibration
from bench_action.verdict.model import Report

FOLDER = Path(__file__).resolve().parent.parent / "docs/schema"
MODELS = {
    "bench-toml": Config,
    "report": Report,
    "results": Results,
    "history": History,
    "bisection": Bisection,
    "calibration": Calibration,
}


def schema(name: str) -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | MODELS[name].model_json_schema()


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in MODELS:
        (FOLDER / f"{name}.json").write_text(json.dumps(schema(name), indent=1) + "\n")
