"""What judges a run. It is resolved once, from the sides' configs and the flags."""

from bench_action.policy.policy import FailOn, Pin, Policy
from bench_action.policy.rules import Applied, Rules, gravest, mildest

__all__ = ["Applied", "FailOn", "Pin", "Policy", "Rules", "gravest", "mildest"]
