"""A few weighted nodes that stand for many rows, in memory or streamed."""
