"""Classes: mixtures fitted to rows of which some have labels."""
