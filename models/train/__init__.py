"""Fitting one network: its recipe, its optimiser and the training loop."""
