"""The OpenCL backend. `drivers` must run before anything here imports pyopencl."""
