"""`NonparametricMixture`, and what turns its arguments into those of `mixtura.mixing`."""
