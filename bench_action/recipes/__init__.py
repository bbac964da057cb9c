"""Other inputs for a call, as values that can be drawn, printed, replayed and shrunk."""
