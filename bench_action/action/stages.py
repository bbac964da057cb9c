"""Runs the stages in a workflow, where errors are annotations."""

import contextlib
from collections.abc import Collection

from bench_action.action.inputs import Inputs
from bench_action.action.stored import Folder
from bench_action.errors import UserError
from bench_action.github import runner
from bench_action.github.context import Context
from bench_action.github.token import Token, hide_from_children
from bench_action.run.observer import Observer


def run(stages: Collection[str], observer: Observer) -> int:
    """Returns the exit status. Each stage imports only what it needs, to start quickly."""
    token = Token.take()
    try:
        inputs, folder = Inputs.from_environment(), Folder.from_environment()
        if set(stages) == {"measure"}:
            _measure(inputs, folder, token, observer)
            return 0

        from bench_action.action.fetch import fetch
        from bench_action.action.job import Job

        job = Job(inputs, Context.from_environment(), token)
        try:
            if "fetch" in stages:
                fetch(job, folder)
            if "measure" in stages:
                _measure(inputs, folder, token, observer)
        except (UserError, OSError) as error:
            if "publish" not in stages:
                raise
            runner.error(str(error))
        if "publish" not in stages:
            return 0

        from bench_action.action.publish import publish

        return publish(job, folder)
    except (UserError, OSError) as error:
        if "publish" in stages:
            with contextlib.suppress(OSError):
                runner.set_outputs({"verdict": "fail"})
        runner.error(str(error))
        return 2


def _measure(inputs: Inputs, folder: Folder, token: Token, observer: Observer) -> None:
    from bench_action.action.measure import measure

    if token.value:
        hide_from_children()
    measure(inputs, folder, observer)
