"""Whether a benchmark's result is right: one file for each kind of check."""
