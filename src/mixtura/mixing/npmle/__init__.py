"""The nonparametric maximum-likelihood estimate, and the certificate of its optimality."""
