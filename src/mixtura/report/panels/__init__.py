"""The panels that pictures of clusters are made of."""
