"""What a worker keeps of CUDA from one benchmark to the next."""

from pathlib import Path

from bench_action.devices.cuda.backend import Cuda
from bench_action.devices.cuda.cupti import NoCupti
from bench_action.devices.cuda.timer import Timer
from bench_action.devices.cuda.tracer import Tracer


class Gpus:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._timers: dict[int, Timer] = {}
        self._tracer: Tracer | str | None = None
        """Or why there is none."""

    @property
    def is_open(self) -> bool:
        return bool(self._timers)

    def trace(self) -> None:
        if self._tracer is None:
            try:
                self._tracer = Tracer(self._root)
            except NoCupti as reason:
                self._tracer = str(reason)

    def open(self, gpu: int) -> Timer:
        """Makes it the one that frameworks take for the current GPU."""
        if gpu not in self._timers:
            self._timers[gpu] = Timer(gpu)
        self._timers[gpu].enter()
        return self._timers[gpu]

    def backend(self, gpu: int, home: tuple[str, int]) -> Cuda:
        if isinstance(self._tracer, Tracer):
            return Cuda(self.open(gpu), self._tracer, self._root, home)
        backend = Cuda(self.open(gpu), None, self._root, home)
        backend.recording.doubt = self._tracer or 'it was not known to use CUDA: add needs="cuda"'
        return backend
