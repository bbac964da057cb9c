"""The pyopencl queues that a project's own code has opened."""

import gc
import sys
import warnings
from pathlib import Path
from typing import Any

from bench_action.devices.backend import Backend, Work
from bench_action.devices.digests import digest

_TERMS = ("queue", "kernel", "global_work_size", "local_work_size")


class Queues(Backend):
    """A launch returns before it is done, so a timing has to wait for them."""

    def __init__(self, queues: list[Any]) -> None:
        self._queues = queues

    def synchronize(self) -> None:
        for queue in self._queues:
            queue.finish()

    def traced(
        self, run: Work, root: Path, home: tuple[str, int]
    ) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        """Makes one run, and gives what `Backend.trace` would. pyopencl has one way to launch."""
        from bench_action.devices.tracing import launches
        from bench_action.devices.tracing.log import Kernel, Program, Shape

        cl: Any = sys.modules["pyopencl"]
        kernels: dict[Shape, Kernel] = {}
        launch = cl._cl.enqueue_nd_range_kernel

        def noting(*given: Any, **named: Any) -> Any:
            event, terms = launch(*given, **named), dict(zip(_TERMS, given, strict=False)) | named
            queue, kernel, whole, group = (terms[name] for name in _TERMS)
            sizes = (tuple(map(int, size or ())) for size in (whole, group))
            if (shape := Shape("opencl", kernel.function_name, *sizes)) not in kernels:
                program, info = kernel.get_info(cl.kernel_info.PROGRAM), cl.program_build_info
                text = program.get_info(cl.program_info.SOURCE) or None
                name = digest(text or program.get_info(cl.program_info.BINARIES))
                build = (program.get_build_info(queue.device, x) for x in (info.OPTIONS, info.LOG))
                kernels[shape] = Kernel(programs=[Program(name, text, *build)])
            kernels[shape].count += 1
            return event

        cl.enqueue_nd_range_kernel = cl._cl.enqueue_nd_range_kernel = noting
        try:
            run()
        finally:
            cl.enqueue_nd_range_kernel = cl._cl.enqueue_nd_range_kernel = launch
        own, programs = launches.described(kernels, root, Path.cwd(), home)
        return {"launches": own}, programs


class OtherQueues:
    """pyopencl keeps no list of its queues, and its constructor cannot be hooked."""

    def __init__(self) -> None:
        self.ours: Any = None
        self._frozen: list[Any] = []

    def find(self) -> Queues | None:
        found = [*self._frozen, *self._collectable()]
        return Queues(found) if found else None

    def before_freezing(self) -> None:
        """`gc.freeze` hides them from `find`."""
        self._frozen += self._collectable()

    def _collectable(self) -> list[Any]:
        kind = getattr(sys.modules.get("pyopencl"), "CommandQueue", None)
        if kind is None:
            return []
        found = [value for value in gc.get_objects() if issubclass(type(value), kind)]
        # Through handles of our own: theirs warn of each use after their `with` block.
        with warnings.catch_warnings(action="ignore"):
            addresses = {queue.int_ptr for queue in found} - {self.ours and self.ours.int_ptr}
        return [kind.from_int_ptr(address) for address in sorted(addresses)]
