"""Ways to run and time work: OpenCL, CUDA and plain Python. It runs in workers."""
