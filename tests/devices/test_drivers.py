"""Real drivers in a real loader, beside broken and doubled ones."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench_action.devices.opencl import drivers
from tests.support import ROOT

SCRIPT = """
import json, pathlib, sys
from bench_action.devices.opencl import drivers
drivers._SYSTEM = pathlib.Path(sys.argv[1])
drivers._installed = lambda: drivers._libraries(drivers._SYSTEM)
crashing = drivers.crashing()
drivers.register("auto")
from bench_action.devices.opencl.queue import Queue
Queue("cpu")
print(json.dumps([crashing, pathlib.Path("/proc/self/maps").read_text()]))
"""

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture
def working():
    """The library of this machine's CPU runtime."""
    return next(name for name in drivers._installed() if "pocl" in name or "intelocl" in name)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Opens the CPU on a machine with these drivers. Returns which crash, and what is loaded."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("OCL_ICD_VENDORS", raising=False)

    def load(*libraries):
        for index, library in enumerate(libraries):
            (tmp_path / f"{index}.icd").write_text(f"{library}\n")
        command = [sys.executable, "-c", SCRIPT, tmp_path]
        return json.loads(subprocess.check_output(command, cwd=ROOT))

    return load


def driver(path, on_load=""):
    source = f"#include <stdlib.h>\n__attribute__((constructor)) void f(void) {{ {on_load}; }}"
    command = ["cc", "-shared", "-fPIC", "-Wl,-z,nodelete", "-xc", "-o", path, "-"]
    subprocess.run(command, input=source.encode(), check=True)
    return str(path)


@pytest.mark.parametrize("ending", ["abort()", "exit(0)"])
def test_a_driver_that_crashes_is_left_out_and_tried_again_once_it_changes(
    load, working, tmp_path, ending
):
    broken = driver(tmp_path / "libbroken.so", ending)
    assert load(broken, working)[0] == [broken]
    assert load(driver(broken), working)[0] == []


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_copies_of_a_runtime_only_one_that_works_is_loaded(load, working, tmp_path, order):
    twin = driver(tmp_path / f"{Path(working).name}.1")
    crashing, loaded = load(*[working, twin][::order])
    assert crashing == [] and twin not in loaded


def test_files_that_name_no_driver_are_passed_over(load, working, tmp_path):
    (tmp_path / "binary.icd").write_bytes(b"\xff\0")
    (tmp_path / "dangling.icd").symlink_to("nowhere")
    assert load("/no/such/libpocl.so", "", working)[0] == []
