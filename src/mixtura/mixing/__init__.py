"""Estimation of a mixing distribution (Wang and Witten, 1999)."""
