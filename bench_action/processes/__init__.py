"""The worker processes, and the lock on their device."""
