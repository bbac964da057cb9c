"""Whose rules apply, and which severities fail."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from bench_action.config import Config
from bench_action.policy.acceptance import Allowance, limits
from bench_action.policy.rules import AppliedRule, Rules
from bench_action.results.model import Frozen, Measurement, Rule, Severity

FailOn = Literal["critical", "warning", "never"]


class Pin(Frozen):
    """The ref that drift is measured from."""

    ref: str
    threshold: float | None = None
    severity: Severity = "warning"
    is_on_trial: bool = False
    """Only the head has it, so it does not gate yet."""


class Policy(Frozen):
    head: Rules = Rules()
    base: Rules | None = None
    """`None` where the base's config is not available, so a baseline's own rules apply."""
    pin: Pin | None = None
    device: str | None = None
    """The config's."""

    threshold: float | None = None
    """In place of every benchmark's own."""
    accept: bool = False
    accept_only: list[Allowance] = []
    """In place of `accept`. The base's rules go on judging."""
    renames: dict[str, str] = {}
    """Each new id with its old one. The head's count too: they come with the rename."""
    has_landed: bool = False
    """The head is on the main branch already, so its own settings measure and check it."""
    fail_on: FailOn = "critical"
    fail_beyond: float | None = None
    """A slowdown up to this fraction is no more than a warning."""
    spans_hardware: bool = False
    """A base from other hardware is compared with all the same."""
    is_for_drift: bool = False

    @classmethod
    def resolve(cls, base: Config | None, head: Config, flags: "Policy") -> "Policy":
        """`flags`, with the configs' rules. A change does not judge itself, unless accepted."""
        deciding = head if flags.trusts_head else base or head
        drift = deciding.drift or head.drift
        only_head: dict[str, Any] = (
            {} if deciding.drift else {"severity": "warning", "is_on_trial": True}
        )
        pin = drift and Pin(**drift.model_dump() | only_head)
        return flags.but(
            head=Rules.of(head),
            base=base and Rules.of(base),
            pin=pin,
            device=deciding.device,
            renames=(base.renames if base else {}) | head.renames,
        )

    @property
    def trusts_head(self) -> bool:
        return self.accept or self.has_landed

    def trusts(self, id: str) -> bool:
        """Whether the head's own tolerance checks this benchmark."""
        return self.trusts_head or limits(self.accept_only, [id]).get(id) == math.inf

    def rule(self, base: Measurement | None, head: Measurement | None) -> AppliedRule:
        if base is not None and (head is None or not (self.accept or base.lent)):
            rule = (self.base or _AS_STORED).rule(base)
        else:
            assert head is not None
            rule = self.head.rule(head)
        if (quarantine := self._quarantine(base, head)) != rule.quarantine:
            rule = rule._replace(quarantine=quarantine)
        return rule if self.threshold is None else rule._replace(threshold=self.threshold)

    def skips(self, base: Measurement | None, head: Measurement) -> list[str]:
        """The checks that are waived. The head's own list holds once it is accepted."""
        if base is None or base.lent or self.trusts(head.id):
            return self.head.skips(head)
        return (self.base or _AS_STORED).skips(base)

    def overhead_rule(self, base: Measurement, head: Measurement) -> AppliedRule:
        """`threshold` is meant for times on the device."""
        return (self if self.threshold is None else self.but(threshold=None)).rule(base, head)

    def _quarantine(self, base: Measurement | None, head: Measurement | None) -> str | None:
        """It excuses a wrong result, so accepting the head's counts only if the base fails too."""
        if head and (self.has_landed or not (base or self.base)):
            return self.head.quarantine(head)
        record = base or head
        assert record is not None
        reason = (self.base or _AS_STORED).quarantine(record)
        if not reason and base and head and base.is_broken and self.trusts(head.id):
            return self.head.quarantine(head)
        return reason

    def gates(self, severity: Severity) -> bool:
        return severity == "critical" or severity == self.fail_on

    def for_drift(self, today: Mapping[str, AppliedRule]) -> "Policy":
        """Today's rules judge the comparison with the pin, not those of a release years old."""
        tables = {id: Rule(threshold=r.threshold, severity=r.severity) for id, r in today.items()}
        reasons = {id: r.quarantine for id, r in today.items() if r.quarantine}
        rules = Rules(tables=tables, quarantined=reasons, was=self.renames)
        own = self.pin and self.pin.threshold
        threshold = self.threshold if own is None else own
        return self.but(head=rules, base=rules, pin=None, threshold=threshold, is_for_drift=True)


_AS_STORED = Rules(as_stored=True)
