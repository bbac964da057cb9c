"""The versions of a project that a run measures: checkouts, builds and what is lent."""
