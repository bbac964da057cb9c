"""What is installed in each Python that a side starts. It needs only the standard library."""
