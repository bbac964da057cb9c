"""Tells a refused input from a fault."""

import dis
from collections.abc import Callable

_REFUSALS = (ValueError, TypeError, AssertionError, NotImplementedError)


def is_deliberate(error: BaseException, is_projects: Callable[[str], object]) -> bool:
    """Whether the project refuses the input itself, by a `raise` or an `assert`."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not (last and isinstance(error, _REFUSALS)):
        return False
    code = last.tb_frame.f_code
    if last.tb_frame.f_globals.get("__package__") == f"{__package__}.recorded":
        return True  # compiled code has no frame
    is_raise = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return is_raise and bool(is_projects(code.co_filename))
