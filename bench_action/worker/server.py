"""The requests that a worker understands."""

import sys
import traceback
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bench_action.errors import UserError
from bench_action.paths import shown
from bench_action.suite import discovery
from bench_action.suite.decorator import Definition, label
from bench_action.suite.runtime import BenchmarkError, Unavailable
from bench_action.worker import forking, imports, machine
from bench_action.worker.check import Tolerance
from bench_action.worker.host import Host
from bench_action.worker.trial import Trial

_PACKAGE = Path(__file__).resolve().parent.parent


class Server:
    """Each public method is a request. One benchmark is in hand at a time."""

    _host: Host
    _trial: Trial

    def __init__(self) -> None:
        self._root = Path.cwd()
        self._files: dict[str, dict[str, Definition]] = {}

    def answer(self, request: str, **arguments: Any) -> dict[str, Any]:
        try:
            return {"result": getattr(self, request)(**arguments)}
        except UserError as error:
            return {"fatal": str(error)}
        except Unavailable as reason:
            return {"unavailable": str(reason)}
        except (Exception, SystemExit) as error:
            return {"error": self._describe(error)}

    def start(
        self, device: str, scratch: str, side: str, checkout: dict[str, Any], forks: bool
    ) -> None:
        sys.dont_write_bytecode = True
        imports.use_checkout(**checkout)
        self._host = Host(device, self._root, Path(scratch), side)
        if forks:
            forking.become_template()

    def renew(self) -> None:
        """The reply comes from the next child, as it returns from `start`."""
        forking.end_round()

    def identify(self) -> dict[str, Any]:
        return self._host.identify()

    def devices(self) -> list[dict[str, Any]]:
        return self._host.inventory()

    def require_opencl(self) -> None:
        self._host.device()

    def discover(self, file: str, suite: str) -> list[dict[str, Any]]:
        definitions = discovery.load(Path(file), Path(suite))
        self._files[file] = {definition.id: definition for definition in definitions}
        return [
            {
                "id": d.id,
                "group": d.group,
                "tags": d.tags,
                "severity": d.severity,
                "threshold": d.threshold,
                "samples": d.samples,
                "device": d.device,
                "params": {name: label(value) for name, value in d.params.items()},
                "line": getattr(getattr(d.function, "__code__", None), "co_firstlineno", 1),
            }
            for d in definitions
        ]

    def prepare(
        self, file: str, suite: str, id: str, overrides: dict[str, str], describe: bool
    ) -> dict[str, Any] | None:
        self.release()
        if file not in self._files:
            self.discover(file, suite)
        self._trial = Trial(self._host, self._files[file][id], Path(file), overrides)
        imports.refuse_foreign_modules()
        return self._trial.describe() if describe else None

    def check(self, also: dict[str, Any] | None, known_good: str | None) -> dict[str, Any]:
        return asdict(self._trial.check(Tolerance(**also) if also else None, known_good))

    def warm_up(self) -> float:
        return self._trial.warm_up()

    def sample(self, count: int, batch: int, lead_in: bool, cpu: int) -> list[float]:
        machine.move_to(cpu)
        return forking.on_shifted_stack(lambda: self._trial.sample(count, batch, lead_in))

    def time_reference(self) -> float | None:
        return self._trial.time_reference()

    def finish(self, keep_programs: bool) -> dict[str, Any]:
        reply = {"launch_times": self._trial.launch_times(), "check": asdict(self._trial.recheck())}
        if keep_programs:
            self._trial.keep_programs()
        self.release()
        return reply

    def traits(self) -> dict[str, Any]:
        """What a benchmark chooses its kernel by, as far as Oclgrind can follow."""
        device = self._host.device()
        return {name: getattr(device, name) for name in ("kind", "compute_units", "vector_width")}

    def count(
        self, file: str, suite: str, id: str, overrides: dict[str, str], traits: dict[str, Any]
    ) -> dict[str, Any]:
        from bench_action.worker.opencl import counts

        counts.enable()
        self.release()
        if file not in self._files:
            self.discover(file, suite)
        self._host.posing_as = traits
        # Under a name of its own, or it would find the full size's arrays and binaries.
        definition = replace(self._files[file][id], id=f"{id} counted at {overrides}")
        return Trial(self._host, definition, Path(file), overrides).count()

    def release(self) -> None:
        vars(self).pop("_trial", None)
        self._host.end_benchmark()

    def control(self) -> float | None:
        return self._host.control()

    def peak(self) -> dict[str, float | None] | None:
        return self._host.peak()

    def _describe(self, error: BaseException) -> dict[str, Any]:
        """An exception as the author needs it: their own frames, and the line to look at."""
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith("<")
            and Path(frame.filename).parent not in (_PACKAGE / "worker", _PACKAGE / "suite")
            and not Path(frame.filename).is_relative_to(_PACKAGE / "worker")
        ]
        own = [f for f in frames if f.filename in self._files or self._is_own(f.filename)]
        where = (shown(Path(own[-1].filename), self._root), own[-1].lineno) if own else None
        if isinstance(error, BenchmarkError):
            return {"message": str(error), "log": error.log, "where": error.where or where}
        if isinstance(error, imports.WrongCheckout):
            return {"message": str(error), "log": "", "where": where}
        if isinstance(error, SyntaxError) and error.filename:
            where = (shown(Path(error.filename), self._root), error.lineno)
        log = "".join(traceback.format_list(frames) + traceback.format_exception_only(error))
        message = f"{type(error).__name__}: {error}"
        return {"message": message, "log": log.replace(f"{self._root}/", ""), "where": where}

    def _is_own(self, filename: str) -> bool:
        return Path(filename).is_relative_to(self._root) and not imports.is_installed(filename)
