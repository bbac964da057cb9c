"""What a child process may see and use."""

import math
import os
import re
from collections.abc import Sequence
from fnmatch import translate
from functools import cache
from pathlib import Path

from bench_action.devices.machine import allowed_cpus

_ALLOWED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_*", "TZ", "TMPDIR", "XDG_*", "CI"),
    *("LD_*", "DYLD_*", "PYTHONPATH", "PYTHONHOME", "PYENV_*", "VIRTUAL_ENV", "CONDA_*", "BENCH_*"),
    *("PYTHONPYCACHEPREFIX", "PYTHONHASHSEED", "NUMBA_*"),
    *("OCL_*", "OPENCL_*", "PYOPENCL_*", "POCL_*", "OCLGRIND_*", "CL_*", "RUSTICL_*", "ZE_*"),
    *("CUDA_*", "NVIDIA_*", "ROC*", "HIP_*", "HSA_*", "GPU_*", "AMD_*"),
    *(
        "OMP_*",
        "OPENBLAS_*",
        "MKL_*",
        "TORCH*",
        "PYTORCH_*",
        "TRITON_*",
        "CUPY_*",
        "XLA_*",
        "JAX_*",
    ),
    *("CC", "CXX", "*FLAGS", "CMAKE_*", "PKG_CONFIG_*", "CPATH", "LIBRARY_PATH", "*_HOME", "GO*"),
    *("CARGO_*", "RUST*", "DOTNET_*", "NODE_*", "JULIA_*", "PIP_*", "UV_*"),
    *("SSL_CERT_*", "*_CA_BUNDLE", "*_PROXY", "*_proxy"),
)
_SECRET = re.compile(r"TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY|AUTH|://[^/]*@", re.IGNORECASE)
# Whatever a config asks for: these hold tokens, or the files that set a step's outputs.
_NEVER = ("GITHUB_*", "GH_*", "ACTIONS_*", "INPUT_*", "RUNNER_*")

_CGROUP = Path("/sys/fs/cgroup")


def child_environment(extra: Sequence[str] = ()) -> dict[str, str]:
    """An allow-list of this process's variables, plus the patterns in `extra`."""

    def among(name: str, patterns: Sequence[str]) -> bool:
        return bool(patterns and _any_of(tuple(patterns)).match(name))

    variables = {
        name: value
        for name, value in os.environ.items()
        if not among(name, _NEVER)
        and (among(name, extra) or (among(name, _ALLOWED) and not _SECRET.search(name + value)))
    }
    threads = str(len(cpu_allowance()))
    defaults = {
        "POCL_MAX_PTHREAD_COUNT": threads,
        "POCL_CPU_MAX_CU_COUNT": threads,
        # An idle side's BLAS threads otherwise spin on the cores that the other side is timing on.
        "OPENBLAS_THREAD_TIMEOUT": "12",
    }
    return defaults | variables


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def cpu_allowance(cgroup: Path = _CGROUP) -> list[int]:
    """The CPUs to use: no more than a container's quota can keep busy without being throttled."""
    cpus = allowed_cpus()
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):
            continue
        if quota > 0:
            return cpus[: max(1, math.floor(quota / period))]
    return cpus
