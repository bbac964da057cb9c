"""The child process, which runs users' code.

It imports NumPy and a backend only once a benchmark needs them. From the top down: `messages` are
answered by a `Session`, which makes a `Runner` for each benchmark, on the backends of its `Host`.
"""
