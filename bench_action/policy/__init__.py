"""What judges a run. It is resolved once, from the sides' configs and the flags."""

from bench_action.policy.acceptance import Allowance
from bench_action.policy.policy import FailOn, Pin, Policy
from bench_action.policy.rules import Applied, Rules, gravest, mildest

__all__ = ["Allowance", "Applied", "FailOn", "Pin", "Policy", "Rules", "gravest", "mildest"]
