"""Vectors of adjacent rows."""
