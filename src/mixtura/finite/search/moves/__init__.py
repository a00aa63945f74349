"""Moves of the search: each proposes statistics from which to refit."""
