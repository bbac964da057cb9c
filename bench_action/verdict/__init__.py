"""From evidence to a verdict: policy, outcomes and verify expressions. Pure."""
