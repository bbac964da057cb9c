"""The base as the reference: calls into the project are recorded, and replayed on both sides.

In a worker, `intercept` and `recorder` make each `Call`, and `replay` runs it under a recipe. In
the parent, `collect` gathers the calls, `search` asks for replays within `budget`, `compare` says
whether their outputs differ, and `rows` words the result.
"""
