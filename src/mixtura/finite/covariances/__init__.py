"""Covariance families: which parts of the components' covariances are free."""
