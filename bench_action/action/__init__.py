"""The action: its inputs, and the stages fetch, measure and publish."""
