import pytest

from tests.kernels.compute_cases import on_device
from tests.kernels.rig import SHAPES, built_in


def fft(b, n):
    return built_in(b, "fft", "fft_1024", n=n)


@pytest.mark.parametrize("lanes", [4, 8, 16])
@pytest.mark.parametrize("n", [4, 32, 128, 1024])
def test_the_cpu_kernel_is_right_at_each_vector_width(oclgrind, lanes, n):
    oclgrind.passes("cpu", on_device, {"vector_width": lanes}, fft, n)


@pytest.mark.parametrize("n", [4, 8, 16, 32, 1024, 2048])
def test_the_gpu_kernel_is_right_and_free_of_races(oclgrind, n):
    oclgrind.passes("gpu", fft, n)


def test_small_work_groups_take_more_stages(oclgrind):
    oclgrind.passes("gpu", on_device, {"max_work_group_size": 2}, fft, 1024)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [1, 2, 7, 1000])
def test_other_lengths_are_refused_with_the_reason(oclgrind, shape, n):
    outcome = oclgrind.run(shape, fft, n)
    assert outcome.status == "unavailable"
    assert "power of two" in outcome.message


@pytest.mark.parametrize("id", ["fft_1024", "fft_16384"])
def test_full_sizes_pass_and_five_percent_off_does_not(native, id):
    assert native.passes(None, built_in, "fft", id).rejects_five_percent
