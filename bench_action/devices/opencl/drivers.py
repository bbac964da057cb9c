"""Tells the ICD loader which drivers to load: also those not registered, and none that crash."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from bench_action.devices.digests import digest
from bench_action.paths import cache_dir, prefixes, written_whole

_SYSTEM = Path("/etc/OpenCL/vendors")
_OCLGRIND = "liboclgrind-rt-icd.so"
_CPU_RUNTIMES = ("pocl", "intelocl")
_FRESH_S = 3600
_COUNT_DEVICES = """
import contextlib, os, pyopencl as cl
devices = []
with contextlib.suppress(cl.Error):
    for platform in cl.get_platforms():
        with contextlib.suppress(cl.Error):
            devices += platform.get_devices()
print("", len(devices), flush=True)
os._exit(0)
"""


def register(selector: str) -> None:
    """Set OCL_ICD_VENDORS where the system's own list falls short. A user's setting stands."""
    if selector.lower() == "oclgrind" and (simulator := _oclgrind()):
        # Alone: its LLVM and another runtime's must not share a process.
        os.environ["OCL_ICD_VENDORS"] = str(simulator)
        return
    if "OCL_ICD_VENDORS" in os.environ:
        return
    with contextlib.suppress(OSError):
        installed = _installed()
        crashing, duplicates = _unusable(installed)
        libraries = [library for library in installed if library not in crashing + duplicates]
        if libraries != _libraries(_SYSTEM):
            os.environ["OCL_ICD_VENDORS"] = str(_vendor_folder(libraries))


def simulator_folder() -> Path | None:
    """For OCL_ICD_VENDORS, where any loader is to offer Oclgrind alone."""
    simulator = _oclgrind()
    return simulator and _vendor_folder([str(simulator)])


def crashing() -> list[str]:
    """The drivers that `register` leaves out because they crash as they load."""
    with contextlib.suppress(OSError):
        return [] if "OCL_ICD_VENDORS" in os.environ else _unusable(_installed())[0]
    return []


def _installed() -> list[str]:
    system = _libraries(_SYSTEM)
    libraries = system + [
        library
        for prefix in prefixes()
        for library in _libraries(prefix / "etc/OpenCL/vendors")
        if library not in system and Path(library).exists()
    ]
    if Path("/dev/nvidiactl").exists() and not any("nvidia" in name for name in libraries):
        libraries.append("libnvidia-opencl.so.1")
    # The [cpu] extra ships an .icd file with a placeholder path.
    for intel in (prefix / "lib/libintelocl.so" for prefix in prefixes()):
        if intel.exists() and not any(cpu in name for name in libraries for cpu in _CPU_RUNTIMES):
            libraries.append(str(intel))
    return list(dict.fromkeys(libraries))


def _libraries(folder: Path) -> list[str]:
    found = []
    for icd in sorted(folder.glob("*.icd")):
        with contextlib.suppress(OSError, UnicodeError):
            found.append(icd.read_text().strip())
    return [name for name in found if name and name.isprintable()]


def _unusable(libraries: list[str]) -> tuple[list[str], list[str]]:
    """Those that crash, and further copies of one runtime. The answer is kept for a while."""
    present = [name for name in libraries if "/" not in name or Path(name).exists()]
    if len(present) < 2:
        return [], []
    files = (Path(name if "/" in name else "/etc/ld.so.cache") for name in present)
    stamps = [file.stat().st_mtime_ns for file in files if file.exists()]
    state = present, stamps, os.getenv("LD_LIBRARY_PATH")
    answer = cache_dir() / f"drivers-{digest(state, 12)}.json"
    with contextlib.suppress(OSError, ValueError):
        if time.time() - answer.stat().st_mtime < _FRESH_S:
            crashing, duplicates = json.loads(answer.read_text())
            return crashing, duplicates
    found = _try_loading(present)
    with written_whole(answer) as file:
        file.write(json.dumps(found).encode())
    return found


def _try_loading(libraries: list[str]) -> tuple[list[str], list[str]]:
    """The loader brings every driver into one process, where any can take the rest down."""
    runtimes = [Path(library).name.partition(".")[0] for library in libraries]
    if len(set(runtimes)) == len(runtimes) and _count_devices(libraries) is not None:
        return [], []
    kept: dict[str, str] = {}
    crashing, duplicates, devices = [], [], 0
    for index, (library, runtime) in enumerate(zip(libraries, runtimes, strict=True)):
        # Two PoCLs corrupt each other's memory, whether or not that shows at once.
        if runtime in kept:
            duplicates.append(library)
        elif (count := _count_devices([*kept.values(), library])) is None:
            crashing.append(library)
        elif count == devices and runtime in runtimes[index + 1 :]:
            duplicates.append(library)  # the next copy may work
        else:
            kept[runtime], devices = library, count
    return ([], []) if crashing == libraries else (crashing, duplicates)


def _count_devices(libraries: list[str]) -> int | None:
    """`None` if a process does not survive them."""
    done = subprocess.run(
        [sys.executable, "-P", "-c", _COUNT_DEVICES],
        env={**os.environ, "OCL_ICD_VENDORS": str(_vendor_folder(libraries))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    last = done.stdout.rpartition(b" ")[2].strip()
    return int(last) if last.isdigit() and not done.returncode else None


def _vendor_folder(libraries: list[str]) -> Path:
    folder = cache_dir() / f"vendors-{digest(libraries, 12)}"
    folder.mkdir(parents=True, exist_ok=True)
    for index, library in enumerate(libraries):
        with written_whole(folder / f"{index}.icd") as file:
            file.write(f"{library}\n".encode())
    return folder


def _oclgrind() -> Path | None:
    program = shutil.which("oclgrind")
    prefix = Path(program).resolve().parent.parent if program else Path("/usr")
    places = (prefix / "lib/oclgrind" / _OCLGRIND, prefix / "lib" / _OCLGRIND)
    return next((place for place in places if place.exists()), None)
