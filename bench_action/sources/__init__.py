"""Where benchmarks come from. Each kind has a `discovery`, and takes a `round` of one benchmark."""
