"""What one side's config says about judging."""

from functools import cached_property
from typing import NamedTuple

from bench_action.config import Config
from bench_action.patterns import Patterns, without_metric
from bench_action.results import overheads
from bench_action.results.model import (
    DEFAULT_THRESHOLD,
    Frozen,
    Measurement,
    Overhead,
    OverheadRecord,
    Results,
    Rule,
    Severity,
    Verify,
)
from bench_action.results.renames import Renames

_SEVERITIES = ("info", "warning", "critical")


def least_severe(*severities: Severity) -> Severity:
    return min(severities, key=_SEVERITIES.index)


def most_severe(*severities: Severity) -> Severity:
    return max(severities, key=_SEVERITIES.index)


class AppliedRule(NamedTuple):
    """The rule that one benchmark is judged by."""

    threshold: float
    """In percent."""
    severity: Severity
    is_own: bool = False
    """A table gives it this threshold by name."""
    quarantine: str | None = None
    """Why it cannot fail the gate."""


class Rules(Frozen):
    threshold: float | None = None
    tables: dict[str, Rule] = {}
    """By id or pattern."""
    origins: dict[str, Rule] = {}
    """For all the benchmarks that come from one place, such as a command."""
    verify: list[Verify] = []
    derived: dict[str, str] = {}
    quarantined: dict[str, str] = {}
    """The reasons, by id or pattern."""
    skipped: dict[str, list[str]] = {}
    """The checks that are waived, by id or pattern."""
    was: dict[str, str] = {}
    """Each renamed benchmark's old id."""
    as_stored: bool = False
    """The config is not available, so a record keeps the rule that it was stored under."""

    @classmethod
    def of(cls, config: Config) -> "Rules":
        tables = config.benchmarks.items()
        return cls(
            threshold=config.threshold,
            tables={key: Rule(threshold=t.threshold, severity=t.severity) for key, t in tables},
            origins={
                c.id: Rule(threshold=c.threshold, severity=c.severity) for c in config.command
            },
            verify=[Verify(expr=rule.expr, severity=rule.severity) for rule in config.verify],
            derived=config.derived,
            quarantined={key: t.quarantine for key, t in tables if t.quarantine},
            skipped={key: t.skip_checks for key, t in tables if t.skip_checks},
            was=config.renames,
        )

    @classmethod
    def stored_in(cls, results: Results, config: Config | None = None) -> "Rules":
        """Those that a file was stored under, with a config's laid over them."""
        over = cls.of(config) if config else cls()
        return over.but(
            verify=list({rule.expr: rule for rule in (*results.verify, *over.verify)}.values()),
            derived=results.derived | over.derived,
            was=results.was | over.was,
            as_stored=config is None or results.tool is None,
        )

    def rule(self, record: Measurement) -> AppliedRule:
        """A table wins, then its origin's, then what it declares, then the config's default."""
        # A pattern that was written for benchmarks must not make their overheads gate.
        ending = record.id.rpartition(":")[2] if isinstance(record, OverheadRecord) else None
        tables = [table for id in self._names(record) for table in self._tables(id, ending)]
        own, origin, command = record.declared, [], self._origin(record)
        if self.as_stored:
            own = Rule(threshold=record.threshold, severity=record.severity)
        elif command in self.origins:
            origin = [*self._tables(command), self.origins[command]]
        thresholds = (*(rule.threshold for rule in (*tables, *origin, own)), self.threshold)
        # A metric that is only reported stays so, whatever its origin's severity.
        inherited = [rule.severity for rule in origin if rule.severity][:1]
        severity = least_severe(own.severity or "critical", *inherited)
        return AppliedRule(
            next((value for value in thresholds if value is not None), DEFAULT_THRESHOLD),
            next((rule.severity for rule in tables if rule.severity), severity),
            any(rule.threshold is not None for rule in tables),
            self.quarantine(record),
        )

    def quarantine(self, record: Measurement) -> str | None:
        """It covers a benchmark's metrics and a command's benchmarks, but no file's failure."""
        stored = record.quarantine if self.as_stored else None
        if not self.quarantined or record.is_unloaded_file:
            return stored
        names = self._names(record)
        ids = (*names, *map(without_metric, names), self._origin(record))
        keys = (key for id in ids for key in reversed(self._patterns.naming(id)))
        return next(filter(None, map(self.quarantined.get, keys)), stored)

    def skips(self, record: Measurement) -> list[str]:
        """The checks that any of its tables waives."""
        ids = self._names(record) if self.skipped else ()
        keys = (key for id in ids for key in self._patterns.naming(id))
        stored = record.skip_checks if self.as_stored else ()
        return sorted({*stored, *(name for key in keys for name in self.skipped.get(key, ()))})

    def written_into(self, results: Results) -> Results:
        """For storing: a baseline also holds the rules of its commit's config."""
        rules = ((record, self.rule(record)) for record in results.benchmarks)
        records = [
            record.but(
                threshold=rule.threshold,
                severity=rule.severity,
                quarantine=rule.quarantine,
                skip_checks=self.skips(record),
                overheads=self._overheads(record),
            )
            for record, rule in rules
        ]
        return results.but(
            benchmarks=records, verify=self.verify, derived=self.derived, was=self.was
        )

    def _names(self, record: Measurement) -> list[str]:
        """A new name counts only in a config that knows of the rename, or it could pick a rule."""
        if record.was is None:
            return [record.id]
        if record.id in self._renames.successors(record.was):
            return [record.id, record.was]
        return [record.was]

    def _origin(self, record: Measurement) -> str:
        if record.was_in and record.origin not in self._renames.successors(record.was_in):
            return record.was_in
        return record.command or self._names(record)[0]

    def _tables(self, id: str, metric: str | None = None) -> list[Rule]:
        """The strongest first."""
        keys = reversed(self._patterns.naming(id))
        return [self.tables[key] for key in keys if not metric or key.endswith(f":{metric}")]

    def _overheads(self, record: Measurement) -> dict[overheads.Name, Overhead]:
        rules = {name: self.rule(overheads.record(record, name)) for name in record.overheads}
        return {
            name: record.overheads[name].but(rule=Rule(threshold=r.threshold, severity=r.severity))
            for name, r in rules.items()
        }

    @cached_property
    def _renames(self) -> Renames:
        return Renames(self.was)

    @cached_property
    def _patterns(self) -> Patterns:
        return Patterns(self.tables | self.quarantined)
