"""Dialogue models: train, decode, score, evaluate."""
