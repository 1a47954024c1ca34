"""The export folder: shards, their manifest and the dataset card."""
