"""The list of stages."""
