"""The public surface, a line for each name. `python -m tests.promises.surface` adds new ones."""

import inspect
from pathlib import Path

import typer
import yaml

import bench_action
from bench_action.cli.commands import app
from bench_action.suite.runtime import DeviceInfo
from script import schemas
from tests.support import ROOT

SNAPSHOT = Path(__file__).with_name("surface.txt")


def signature(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, p in enumerate(parameters):
        position = "" if p.kind == p.KEYWORD_ONLY else f" at {place}"
        default = "" if p.default is p.empty else f" = {p.default!r}"
        yield f"python {name}({p.name}{position}{default})"


def python():
    for name in bench_action.__all__:
        value = getattr(bench_action, name)
        yield f"python {name}"
        if name in ("benchmark", "Case"):  # authors never construct the others
            yield from signature(name, value)
    for owner in (bench_action.Array, bench_action.Bench, DeviceInfo):
        members = {**getattr(owner, "__annotations__", {}), **vars(owner)}
        for name in (name for name in members if not name.startswith("_")):
            yield f"python {owner.__name__}.{name}"
            if inspect.isfunction(members[name]):
                yield from signature(f"{owner.__name__}.{name}", members[name])


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"command {name} {flag}" for p in command.params for flag in p.opts)


def action():
    described = yaml.safe_load((ROOT / "action.yml").read_text())
    yield from (
        f"action {part} {name}" for part in ("inputs", "outputs") for name in described[part]
    )


def fields():
    for name in schemas.MODELS:
        whole = schemas.schema(name)
        for model in (whole, *whole.get("$defs", {}).values()):
            yield from (f"field {model['title']}.{field}" for field in model.get("properties", ()))


def current():
    return {*python(), *flags(), *action(), *fields()}


def promised():
    return set(SNAPSHOT.read_text().splitlines())


if __name__ == "__main__":
    SNAPSHOT.touch()
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(promised() | current())))
