"""What a release offered keeps working in every later one."""

import json
import tomllib

import jsonschema
import pytest

from script import schemas
from tests.promises import surface
from tests.support import ROOT


def stored_schema(name):
    return json.loads((schemas.FOLDER / f"{name}.json").read_text())


def test_nothing_that_was_promised_is_gone():
    assert sorted(surface.promised() - surface.current()) == []


def test_every_addition_is_on_record():
    new = sorted(surface.current() - surface.promised())
    assert new == [], "if these are to stay for good, run python -m tests.promises.surface"


@pytest.mark.parametrize("name", schemas.MODELS)
def test_the_schemas_are_up_to_date(name):
    assert stored_schema(name) == schemas.schema(name), "run script/schemas.py"


def test_the_schemas_take_real_files_and_refuse_a_misspelt_key():
    config = stored_schema("bench-toml")
    jsonschema.validate(tomllib.loads((ROOT / "kernels/bench.toml").read_text()), config)
    jsonschema.validate({"suite": "kernels", "threshold": "5%"}, config)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"treshold": 5}, config)
    for name in ("report", "results"):
        file = ROOT / f"tests/promises/format-1/{name}.json"
        jsonschema.validate(json.loads(file.read_text()), stored_schema(name))
