"""Text in, verdicts or text out, on Arrow arrays."""
