from tests.kernels.rig import native, oclgrind  # noqa: F401 - fixtures
