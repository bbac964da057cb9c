"""Tells the ICD loader about drivers that are installed but not registered."""

import contextlib
import hashlib
import os
import shutil
import sys
from pathlib import Path

from bench_action.paths import cache_dir

_SYSTEM = Path("/etc/OpenCL/vendors")
_OCLGRIND = "liboclgrind-rt-icd.so"
_CPU_RUNTIMES = ("pocl", "intelocl")


def register(selector: str) -> None:
    """Set OCL_ICD_VENDORS where the system's own list falls short. A user's setting stands."""
    if selector.lower() == "oclgrind" and (simulator := _oclgrind()):
        # Alone: its LLVM and another runtime's must not share a process.
        os.environ["OCL_ICD_VENDORS"] = str(simulator)
        return
    if "OCL_ICD_VENDORS" in os.environ:
        return
    system = _libraries(_SYSTEM)
    libraries = system + [
        library
        for library in _libraries(Path(sys.prefix, "etc/OpenCL/vendors"))
        if library not in system and Path(library).exists()
    ]
    if Path("/dev/nvidiactl").exists() and not any("nvidia" in name for name in libraries):
        libraries.append("libnvidia-opencl.so.1")
    # The [cpu] extra ships an .icd file with a placeholder path.
    intel = Path(sys.prefix, "lib/libintelocl.so")
    if intel.exists() and not any(cpu in name for name in libraries for cpu in _CPU_RUNTIMES):
        libraries.append(str(intel))
    if libraries != system:
        with contextlib.suppress(OSError):
            os.environ["OCL_ICD_VENDORS"] = str(_vendor_folder(libraries))


def _libraries(folder: Path) -> list[str]:
    return [icd.read_text().strip() for icd in sorted(folder.glob("*.icd"))]


def _vendor_folder(libraries: list[str]) -> Path:
    folder = cache_dir() / f"vendors-{hashlib.sha256(str(libraries).encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    for index, library in enumerate(libraries):
        draft = folder / f"{index}.{os.getpid()}"
        draft.write_text(library + "\n")
        draft.replace(folder / f"{index}.icd")
    return folder


def _oclgrind() -> Path | None:
    program = shutil.which("oclgrind")
    prefix = Path(program).resolve().parent.parent if program else Path("/usr")
    places = (prefix / "lib/oclgrind" / _OCLGRIND, prefix / "lib" / _OCLGRIND)
    return next((place for place in places if place.exists()), None)
