"""Compiled arithmetic of mixing distributions."""
