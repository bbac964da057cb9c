"""Times CUDA work through the driver alone, so that any framework may launch it."""
