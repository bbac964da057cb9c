"""The child process. It runs users' code, and imports only NumPy and the backend in use."""
