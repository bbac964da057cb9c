"""The parent process: checkouts, workers, rounds and the device lock."""
