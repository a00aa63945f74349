"""Finite mixtures: the search for components, their maximum likelihood, clusters and classes."""
