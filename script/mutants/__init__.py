"""What script/check_accuracy.py does to the built-in and example kernels."""
