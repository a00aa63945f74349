"""Tables of f(xᵢ; θⱼ), cut into tiles and interpolated so that none is n × atoms."""
