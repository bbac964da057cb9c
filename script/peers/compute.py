"""Matrix products and Fourier transforms: OpenBLAS and pocketfft, or cuBLAS and cuFFT."""

from importlib import import_module


def matmul(lib, inputs, iterations=1, **_):
    multiply, (left, right) = import_module(lib).matmul, inputs[:2]
    out = multiply(left, right)
    return lambda: [multiply(left, right, out=out) for _ in range(iterations)]


def fft(lib, inputs, **_):
    transform = import_module(lib).fft.fft
    return lambda: transform(inputs[0])


PEERS = {"matmul_*": matmul, "burn_*": matmul, "fft_*": fft}
