"""`list` and `devices`."""

import json

import pytest

from bench_action.profiles import diagnosis
from bench_action.report.grid import Screen
from bench_action.report.printout import Printout
from tests.support import cli, refused


def test_list_shows_what_would_run_with_the_configs_settings(saxpy):
    saxpy.write("bench.toml", '[benchmarks."sax*"]\nthreshold = "7%"')
    [found] = json.loads(saxpy.cli("list", "--format", "json").stdout)["benchmarks"]
    assert (found["id"], found["threshold"], found["tags"]) == ("saxpy", 7, ["quick"])


def test_list_refuses_a_file_that_does_not_load(saxpy):
    saxpy.write("kernels/bench_other.py", "import missing")
    refused(saxpy.cli("list"), "bench_other.py", "No module named 'missing'")


def test_outside_a_repository_the_core_suite_is_listed(tmp_path):
    text = cli("list", cwd=tmp_path).stdout
    assert text.startswith("8 benchmarks") and "matmul_512" in text


def test_devices_tries_each_one_and_marks_the_chosen():
    found = json.loads(cli("devices", "--device", "cpu", "--format", "json").stdout)["devices"]
    [chosen] = [device for device in found if device["is_chosen"]]
    assert (chosen["kind"], chosen["fault"]) == ("cpu", None)


def test_devices_names_the_remedy_where_there_is_none(tmp_path):
    variables = {"OCL_ICD_VENDORS": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    refused(cli("devices", env=variables), "pocl-opencl-icd")


def test_a_gpu_with_no_driver_and_a_varying_clock_are_pointed_out(tmp_path):
    governor = tmp_path / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"
    for file in (governor, tmp_path / "dev/kfd"):
        file.parent.mkdir(parents=True)
        file.write_text("powersave\n")
    text = " ".join(diagnosis.warnings([], tmp_path))
    assert "ROCm" in text and "cpupower" in text


@pytest.mark.parametrize(
    ("format", "harm"),
    [("terminal", "\x1b"), ("github-summary", " <b>"), ("html", "<b>"), ("csv", "\n=")],
)
def test_names_in_a_sheet_stay_text(format, harm):
    name = "=1 <b>@team\x1b[31m"
    text = Printout(name, {"id": [name]}, None, [name]).render(format, Screen())
    assert "team" in text and harm not in text
