"""Least squares and linear programmes. They know no statistics."""
