"""Maximum likelihood for normal mixtures (Peters and Walker, 1975)."""
