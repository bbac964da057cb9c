"""Where benchmarks come from, and how one round of each kind is taken."""
