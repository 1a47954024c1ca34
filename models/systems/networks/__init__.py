"""The architectures that only other systems use. They need PyTorch, which replying does not."""
