"""The base as the reference: calls into the project are recorded, and replayed on both sides.

In a worker, `intercept` and `recorder` make each `Call`, and `replay` runs it under a recipe. In
the parent, `search` asks for those runs, and `compare` says whether their outputs differ.
"""
