"""Runs today's benchmarks on older code.

A commit is first lent the config that it lacks (`loan`). If it has no benchmarks of its own, it is
lent their files too (`files`). Otherwise its checkout stays as it is, and what only the head has
runs in a second one (`annexes`), so that no lent file can sway what the base would have said.
"""
