"""`Mixture`: its options, its fitted value and its record."""
