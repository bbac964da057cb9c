"""Operators of a transformer, each with its gradient. Rows are contiguous."""
