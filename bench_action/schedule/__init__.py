"""Decides what to run next, from the facts so far. It is pure: nothing here starts a process."""
