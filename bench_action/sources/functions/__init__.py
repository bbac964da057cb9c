"""Python functions, ours or another tool's, measured in worker processes."""
