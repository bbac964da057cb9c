"""Times a kernel that never changes: when it moves, the machine has moved."""

from bench_action.measure.probe import Probe, Profile, Scene
from bench_action.verdict.comparison import Comparison
from bench_action.worker import messages

_SWING = 0.25
_FEWEST_ROUNDS = 5


class Control(Probe):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._times: list[float] = []

    def after_round(self, is_first: bool) -> None:
        has_own = any(not entry.target.kind for entry in self.scene.entries.values())
        if has_own and not is_first and (time := self.scene.head.ask(messages.Control())):
            self._times.append(time)

    def collect(self, comparison: Comparison) -> Profile:
        return Profile({"control": self._times}, warnings=warnings(self._times))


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
