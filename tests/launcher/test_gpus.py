"""Detection, on trees laid out like each vendor's /dev and /sys."""

import os
import subprocess
import sys

import pytest

from launcher import gpus


@pytest.fixture
def machine(tmp_path):
    def having(*files, cards=()):
        nodes = {f"renderD{128 + index}": vendor for index, vendor in enumerate(cards)}
        contents = dict.fromkeys([*files, *(f"dev/dri/{node}" for node in nodes)], "")
        contents |= {f"sys/class/drm/{n}/device/vendor": f"{v}\n" for n, v in nodes.items()}
        for name, text in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return having


@pytest.mark.parametrize(
    ("files", "cards", "vendors"),
    [
        ([], [], []),
        ([], ["0x1af4"], []),  # a virtual machine's display
        ([], ["0x1002"], []),  # AMD graphics without the compute driver
        (["dev/nvidiactl"], ["0x10de"], ["NVIDIA"]),
        (["proc/driver/nvidia/gpus/0"], [], ["NVIDIA"]),  # no node until its first use
        (["dev/kfd"], ["0x1002"], ["AMD"]),
        (["dev/nvidiactl"], ["0x8086", "0x10de"], ["NVIDIA", "Intel"]),
    ],
)
def test_vendors_are_told_apart(machine, files, cards, vendors):
    assert [gpu.vendor for gpu in gpus.detect(machine(*files, cards=cards))] == vendors


def test_intel_gets_its_own_node_its_group_and_its_runtime(machine):
    root = machine(cards=["0x1af4", "0x8086"])
    [gpu] = gpus.detect(root)
    assert gpu.flags == ["--device", f"{root}/dev/dri/renderD129", "--group-add", str(os.getgid())]
    assert gpu.packages == ["intel-opencl-icd"]


def test_amd_borrows_the_runners_rocm_unless_the_image_has_its_own(machine):
    root = machine("dev/kfd", "opt/rocm/lib/libamdocl64.so", cards=["0x1002"])
    assert {f"{root}/dev/kfd", f"{root}/opt/rocm:/opt/rocm:ro"} <= {*gpus.detect(root)[0].flags}
    assert "--volume" not in gpus.detect(root, has_own_image=True)[0].flags


def test_a_runner_keeps_to_the_nvidia_gpus_that_it_was_given(machine, monkeypatch):
    monkeypatch.setenv("NVIDIA_VISIBLE_DEVICES", "2,3")
    assert gpus.detect(machine("dev/nvidiactl"))[0].flags[:2] == ["--gpus", '"device=2,3"']


def test_the_probe_runs_against_todays_package_and_sees_a_device():
    kinds = subprocess.check_output([sys.executable, "-c", gpus.PROBE], text=True).split()
    assert kinds and set(kinds) <= {"cpu", "gpu", "accelerator", "simulator"}
