"""Component families: one file each."""
