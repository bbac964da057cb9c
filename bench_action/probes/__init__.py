"""Untimed extras: a file for each, or a folder where a part of it runs in a worker."""
