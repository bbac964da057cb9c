"""How long a verdict will take, going by a trial."""

import math
import statistics
from dataclasses import dataclass

from bench_action.starter.trial import Trial
from bench_action.stats import looks

MOST_SHARDS = 64
USUAL_TIMEOUT = 30
"""Minutes, for a job."""

_LONG_S = 900
_SHARD_S = 600
_LONGEST_TIMEOUT = 360  # all that GitHub's own runners allow
_SIDES = 2


@dataclass(frozen=True)
class Forecast:
    start: float
    """Seconds before the first round. Every shard spends them."""
    round: float
    benchmarks: int
    most_shards: int = MOST_SHARDS
    """A command runs whole in one shard, however many benchmarks it has."""

    @classmethod
    def of(cls, trial: Trial) -> "Forecast | None":
        if trial.has_failed or not (trial.rounds or (trial.script and trial.records)):
            return None
        # A round runs a script to its end too, so finding its benchmarks tells what that costs.
        origins = {record.origin: record.source for record in trial.records}
        usual = statistics.fmean(trial.rounds.values() or [trial.start / len(origins)])
        weights = {
            origin: trial.scripts if source and source.file == trial.script else 1
            for origin, source in origins.items()
        }
        each = sum(trial.rounds.get(origin, usual) * n for origin, n in weights.items())
        count = sum(weights[record.origin] for record in trial.records)
        parts = min(sum(weights.values()), MOST_SHARDS)
        return cls(_SIDES * trial.start * trial.scripts, _SIDES * each, count, parts)

    def seconds(self, shards: int = 1) -> tuple[float, float]:
        """If all are cleared at the first look; if all need the rounds that can find a change."""
        most = looks.first_to_detect(self.benchmarks).rounds
        each = self.round / min(shards, self.benchmarks, self.most_shards)
        return self.start + looks.FIRST_LOOK * each, self.start + most * each

    @property
    def shards(self) -> int:
        """As many as are worth having: 1 where a verdict is quick."""
        most = self.seconds()[1]
        wanted = math.ceil((most - self.start) / max(_SHARD_S, self.start))
        return max(1, min(wanted, self.benchmarks, self.most_shards)) if most > _LONG_S else 1

    def timeout(self, shards: int) -> int:
        """Minutes, with room for a slower runner and for further rounds."""
        steps = math.ceil(3 * self.seconds(shards)[1] / 60 / USUAL_TIMEOUT)
        return min(max(steps, 1) * USUAL_TIMEOUT, _LONGEST_TIMEOUT)

    def in_words(self, shards: int = 1) -> str:
        least, most = self.seconds(shards)
        size, unit = next(
            pair for pair in ((3600, "hours"), (60, "minutes"), (0, "s")) if most >= 2 * pair[0]
        )
        low, high = (math.ceil(value / (size or 1)) for value in (least, most))
        return f"about {low} to {high} {unit}" if low < high else f"about {high} {unit}"
