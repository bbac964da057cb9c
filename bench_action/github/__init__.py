"""Events, artifacts, comments and checks: the only code that sees the token."""
