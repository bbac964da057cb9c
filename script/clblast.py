"""CLBlast's f32 matrix product, where its shared library is installed (Debian: libclblast1)."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

_ROW_MAJOR, _AS_IS = 101, 111


def matmul(context: Any, left: np.ndarray, right: np.ndarray) -> Callable[[], None] | None:
    import pyopencl as cl

    try:
        library = ctypes.CDLL("libclblast.so.1")
    except OSError:
        return None
    size, pointer = ctypes.c_size_t, ctypes.c_void_p
    (m, k), n = left.shape, right.shape[1]
    queue = ctypes.byref(pointer(context.handle.int_ptr))
    layout = _ROW_MAJOR, _AS_IS, _AS_IS, size(m), size(n), size(k)

    # With a buffer of ours for its padded copies, no call allocates.
    needed = size()
    pitches = [size(value) for pitch in (k, n, n) for value in (0, pitch)]
    library.CLBlastSGemmTempBufferSize(*layout, *pitches, queue, ctypes.byref(needed))
    out, flags = np.zeros((m, n), np.float32), cl.mem_flags.COPY_HOST_PTR
    arrays = left, right, out, np.zeros(needed.value or 1, np.uint8)
    buffers = [cl.Buffer(context.context, flags, hostbuf=array) for array in arrays]

    def run() -> None:
        a, b, c, spare = (pointer(buffer.int_ptr) for buffer in buffers)
        operands = ctypes.c_float(1), a, *pitches[:2], b, *pitches[2:4]
        result = ctypes.c_float(0), c, *pitches[4:]
        status = library.CLBlastSgemmWithTempBuffer(*layout, *operands, *result, queue, None, spare)
        if status:
            raise RuntimeError(f"CLBlast failed with status {status}")

    run()
    cl.enqueue_copy(context.handle, out, buffers[2])
    if not np.allclose(out, left @ right, atol=1e-3):
        raise RuntimeError("CLBlast's product is wrong")
    return run
