"""Train systems on one budget, and score them on the same pairs."""
