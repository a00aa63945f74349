"""`MixtureClassifier`: its labels, its fitted value and its record."""
