"""Matrix products and Fourier transforms: OpenBLAS, MKL and pocketfft, or cuBLAS and cuFFT."""

from importlib import import_module


def matmul(lib, inputs, iterations=1, **_):
    multiply, (left, right) = import_module(lib).matmul, inputs[:2]
    out = multiply(left, right)
    return lambda: [multiply(left, right, out=out) for _ in range(iterations)]


def fft(lib, inputs, **_):
    transform, x = import_module(f"{lib}.fft").fft, inputs[0]
    # torch's `out` costs a copy. SciPy has none, and one thread unless it is asked for more.
    options = {"numpy": {"out": transform(x)}, "scipy": {"workers": -1}}.get(lib, {})
    return lambda: transform(x, **options)


PEERS = {"matmul_*": matmul, "burn_*": matmul, "fft_*": fft}
