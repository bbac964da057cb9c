"""Tells torch's own launches by the operator that makes them.

Their arguments are large structures whose unused bytes hold whatever lay on the stack, so no two
processes agree on them. They follow from the operator and its tensors, which can be compared.
"""

import contextlib
import struct
import sys
import threading
from dataclasses import dataclass
from typing import Any

_MOST_ON_THE_HOST = 64  # elements of a tensor whose values are recorded


@dataclass(frozen=True)
class Operator:
    text: str
    """Its name and arguments, with each tensor's shape, strides and dtype."""
    addresses: tuple[bytes, ...]


class _Current(threading.local):
    operator: Operator | None = None


current = _Current()
"""Gradients are computed on threads of their own."""


def can_track(is_compiled: bool) -> bool:
    """Before torch 2.8, tracking would turn torch.compile off."""
    module = sys.modules.get("torch.utils._python_dispatch")
    mode = module and module.TorchDispatchMode
    return bool(mode) and (not is_compiled or hasattr(mode, "ignore_compile_internals"))


def tracked() -> contextlib.AbstractContextManager[Any]:
    """Within it, `current` is the operator that is running."""
    base = sys.modules["torch.utils._python_dispatch"].TorchDispatchMode
    members = {
        "__torch_dispatch__": _dispatch,
        "supports_higher_order_operators": True,
        "_should_skip_dynamo": classmethod(lambda _: False),  # which takes seconds to import
        "ignore_compile_internals": classmethod(lambda _: True),
    }
    mode: contextlib.AbstractContextManager[Any] = type("OperatorTracker", (base,), members)()
    return mode


def _dispatch(
    _: object, function: Any, types: object, args: Any = (), kwargs: dict[str, Any] | None = None
) -> object:
    addresses: list[bytes] = []
    with contextlib.suppress(TypeError):
        if getattr(function, "namespace", "") == "aten":
            text = repr(
                (str(function), _described([args, sorted((kwargs or {}).items())], addresses))
            )
            current.operator = Operator(text, tuple(addresses))
    try:
        return function(*args, **kwargs or {})
    finally:
        current.operator = None


def _described(value: Any, addresses: list[bytes]) -> object:
    """Raises TypeError for what its text would not tell whole."""
    torch = sys.modules["torch"]
    if isinstance(value, list | tuple):
        return [_described(part, addresses) for part in value]
    if not isinstance(value, torch.Tensor):
        return value
    is_plain = type(value) in (torch.Tensor, torch.nn.Parameter) and not value.is_nested
    if not (is_plain and value.layout == torch.strided):
        raise TypeError
    traits = tuple(value.shape), value.stride(), value.dtype, value.is_conj(), value.is_neg()
    if value.is_cuda:
        addresses.append(struct.pack("Q", value.data_ptr()))
        return traits
    if value.numel() > _MOST_ON_THE_HOST or value.is_meta:
        raise TypeError
    return traits, value.tolist()
