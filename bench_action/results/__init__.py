"""What was measured: the model, its files, and other tools' files."""
