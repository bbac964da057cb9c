"""Runs a program once; writes its exit status, time and peak memory to a pipe.

A script of its own, since a child's peak memory starts from its parent's: this parent is small.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would double the start-up
import os
import sys
import time


def main(report_fd: int, cpus: list[int], program: list[str]) -> None:
    """The program may use `cpus`, and starts on the first."""
    os.set_inheritable(report_fd, False)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and children would too
    _keep_to(cpus[:1])
    started = time.perf_counter_ns()
    child = os.fork()
    if child == 0:
        _keep_to(cpus)
        os.execv(program[0], program)
    _, status, usage = os.wait4(child, 0)
    elapsed = time.perf_counter_ns() - started
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    os.write(report_fd, f"{os.waitstatus_to_exitcode(status)} {elapsed} {peak}".encode())


def _keep_to(cpus: list[int]) -> None:
    try:  # noqa: SIM105 - `contextlib` would slow the start-up
        os.sched_setaffinity(0, cpus)
    except (AttributeError, OSError):
        pass


if __name__ == "__main__":
    main(int(sys.argv[1]), [int(cpu) for cpu in sys.argv[2].split(",")], sys.argv[3:])
