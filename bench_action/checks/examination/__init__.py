"""Tries harder inputs on both sides, after the first round. docs/checks.md describes each."""
