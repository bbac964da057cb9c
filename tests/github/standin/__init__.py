"""GitHub on loopback: its REST API, artifact storage and git, over one real repository."""

from tests.github.standin.server import Fault, GitHub

__all__ = ["Fault", "GitHub"]
