"""What a runner must install before the commands in bench.toml can build."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from bench_action.config import Command
from bench_action.starter.tree import Tree

_OPENCL_DRIVER = "pocl-opencl-icd"
_PACKAGES = {
    r"(-l)?benchmark(_main|::\w+)?": ["libbenchmark-dev"],
    r"catch2(-with-main|::\w+)?": ["catch2"],
    r"(-l)?opencl(::opencl)?": ["ocl-icd-opencl-dev", _OPENCL_DRIVER],
    r"doctest(::\w+)?": ["doctest-dev"],
    r"gtest(_main|::\w+)?": ["libgtest-dev"],
    r"blas|lapack|openblas": ["libopenblas-dev"],
    r"boost(::\w+)?": ["libboost-all-dev"],
    r"eigen3(::\w+)?": ["libeigen3-dev"],
    r"fmt(::\w+)?": ["libfmt-dev"],
    r"tbb(::\w+)?": ["libtbb-dev"],
}
"""Ubuntu's, by the library that a build asks for. Its runners have compilers, CMake and Rust."""
_CUDA = re.compile(r"cuda(toolkit|::\w+)?|nvbench(::\w+)?")


@dataclass(frozen=True)
class Toolchain:
    is_needed: bool
    """There are commands, and they use the runner's programs."""
    packages: list[str]
    go_module: str | None
    """The go.mod that names Go's version, from the tree's folder."""
    commands: list[str]
    """They install what is no package."""
    uses_cuda: bool

    @classmethod
    def of(cls, commands: Iterable[Command], libraries: Collection[str], tree: Tree) -> "Toolchain":
        text = "\n".join(f"{command.build} {command.run}" for command in commands)
        libraries = libraries if text else ()
        packages = [
            package
            for pattern, names in _PACKAGES.items()
            if any(re.fullmatch(pattern, library) for library in libraries)
            for package in names
        ]
        installs = []
        if re.search(r"\bmeson\b", text):
            packages += ["meson", "ninja-build"]
        if "cargo +nightly" in text:
            installs.append("rustup toolchain install nightly --profile minimal")
        if "cargo" in text and (runner := _valgrind_runner(tree)):
            installs.append(runner)
        if re.search(r"\b(cmake|meson|cargo)\b", text):  # for the same work, and for causes
            packages += ["strace", "valgrind"]
        modules = tree.named("go.mod") if re.search(r"\bgo (test|build|run)\b", text) else []
        module = modules[0].as_posix() if modules else None
        return cls(bool(text), packages, module, installs, any(map(_CUDA.fullmatch, libraries)))

    def of_a_gpu_runner(self) -> list[str]:
        """The packages without the CPU's driver, which would hide a missing GPU."""
        return [package for package in self.packages if package != _OPENCL_DRIVER]


def _valgrind_runner(tree: Tree) -> str | None:
    """Gungraun needs a program of the same version as its library."""
    for crate in ("gungraun", "iai-callgrind"):
        locked = rf'^name = "{crate}"\nversion = "([\w.-]+)"'
        stated = rf'^{crate} *=.*?"[=^]?(\d[\w.-]*)"'
        for pattern, name, sign in ((locked, "Cargo.lock", "="), (stated, "Cargo.toml", "^")):
            if version := re.search(pattern, "\n".join(map(tree.text, tree.named(name))), re.M):
                return f"cargo install {crate}-runner --version '{sign}{version[1]}'"
    return None
