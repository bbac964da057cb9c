"""`[[command]]`s: any program, built once for each side and run in paired rounds.

What a program reports is known only once it has run. So a command is offered, selected and sharded
as one record, whose `id` is its `command`, and the first round replaces that with its benchmarks.
"""
