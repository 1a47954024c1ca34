"""The fast text classifier that the toxicity and quality filters share, each with its own weights."""
