"""Other values for an argument that is no array and no size."""

import re

_DTYPES = (
    ("f32", "f64", "f16", "u8"),
    ("float32", "float64", "float16", "uint8"),
)
_ALSO_DTYPES = ("bf16", "bfloat16", "i32", "int32", "i64", "int64", "i8", "int8", "u32", "uint32")
_COMPARED = r"(?: [=!]= |: Literal\[| (?:not )?in [({\[])([^\])}\n:]*)"


def other_scalars(name: str, value: object, source: str = "") -> list[str]:
    """As text, for `Recipe.scalars`. A neutral value hides most, so none is left alone.

    A text's other values are those that `source` compares the name with.
    """
    others: list[object] = []
    is_axis = name.removesuffix("s") in ("axi", "dim")
    if value is None:
        others = [0, 1, -1] if is_axis else [2, 0.5, 0]
    elif isinstance(value, bool):
        others = [not value]
    elif isinstance(value, int):
        others = [0, 1, -1] if is_axis else [value + 1, value + 2, 1, 0] if abs(value) < 16 else []
    elif isinstance(value, float):
        is_epsilon = 0 < value < 1e-3
        others = [0.1] if is_epsilon else [float(f"{0.7 * value:.3g}") or 0.3, 1.0, 0.0, 2.5]
    elif isinstance(value, str):
        is_long = value.startswith(("float", "bfloat", "int", "uint"))
        others = list(_DTYPES[is_long]) if value in (*_DTYPES[is_long], *_ALSO_DTYPES) else []
        for text in re.findall(rf"\b{re.escape(name)}{_COMPARED}", source):
            others += re.findall(r"[\"'](\w+)[\"']", text)
    return [str(other) for other in dict.fromkeys(others) if other != value]
