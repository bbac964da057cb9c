"""The control kernel never changes: when its time moves, the machine has moved."""

_SWING = 0.25
_FEWEST_ROUNDS = 5


def warnings(times: list[float]) -> list[str]:
    ordered, margin = sorted(times), max(1, len(times) // 10)
    if (
        len(times) < _FEWEST_ROUNDS
        or (swing := ordered[-1 - margin] / ordered[margin] - 1) <= _SWING
    ):
        return []
    return [
        f"The control kernel, which never changes, moved by {swing:.0%} between rounds: "
        "the machine is busy. Stop other work on it, or raise `time_budget`."
    ]
