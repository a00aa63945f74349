"""The one score: the evidence for a mixture under a hierarchical prior."""
