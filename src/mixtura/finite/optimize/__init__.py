"""The climb to a maximum of the likelihood, and the curvature there."""
