from tests.kernels.memory_rig import native, oclgrind  # noqa: F401 - fixtures
