"""Copies one of `Bench`'s arrays to a GPU, for torch or CuPy."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.devices.tensors import as_bytes, is_torch, overwrite
from bench_action.suite.arrays import Array
from bench_action.suite.guards import BAND


def upload(array: Array, framework: str, gpu: int) -> Any:
    """A copy of `array` on the GPU, with its guard bands. `array.read()` fetches it from now on."""
    guarded, element, storage = array._guarded, array._dtype, array._dtype.storage
    contents = guarded.block if guarded else array._stored
    inside = slice(BAND, -BAND) if guarded else slice(None)
    poison = int(element.poison().view(np.uint8)[0])
    send: Callable[[NDArray[Any]], Any]
    fetch: Callable[[Any], NDArray[np.uint8]]
    if framework == "torch":
        import torch

        torch.cuda.set_device(gpu)
        library, kind = torch, getattr(torch, element.long_name)
        send, fetch, where = _torch_view, lambda x: x.cpu().numpy(), {"device": "cuda"}
    else:
        import cupy

        cupy.cuda.Device(gpu).use()
        library, kind = cupy, storage
        send, fetch, where = cupy.asarray, cupy.asnumpy, {}
    if contents is None:
        block = library.full((array.nbytes,), poison, dtype=library.uint8, **where)
    else:
        block = send(as_bytes(contents))
        block = block.cuda() if is_torch(block) else block
        if contents.nbytes < array.nbytes:  # the first rows of a huge array, to be repeated
            block = library.tile(block, (array.nbytes // contents.nbytes,))
    tensor = block[inside].view(kind).reshape(array.shape)
    # Detached, or a tensor that wants gradients would be a view of one that cannot have them.
    array._tensor = tensor = tensor.detach() if is_torch(tensor) else tensor
    array._download = lambda: fetch(block[inside]).view(storage).reshape(array.shape)
    array._upload = lambda values: overwrite(
        tensor, send(as_bytes(values)).view(kind).reshape(array.shape)
    )
    if guarded:
        guarded.fetch = lambda start: fetch(block[start : start + BAND])
    return tensor


def _torch_view(values: NDArray[Any]) -> Any:
    with warnings.catch_warnings(action="ignore"):  # that it is read-only; it is only copied from
        return sys.modules["torch"].from_numpy(values)
