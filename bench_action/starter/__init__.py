"""`bench-action init`: looks at a repository, and drafts the files that a gate there needs."""
