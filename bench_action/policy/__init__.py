"""What judges a run. It is resolved once, from the sides' configs and the flags."""

from bench_action.policy.acceptance import Allowance
from bench_action.policy.policy import FailOn, Pin, Policy
from bench_action.policy.rules import AppliedRule, Rules, least_severe, most_severe

__all__ = [
    "Allowance",
    "AppliedRule",
    "FailOn",
    "Pin",
    "Policy",
    "Rules",
    "least_severe",
    "most_severe",
]
