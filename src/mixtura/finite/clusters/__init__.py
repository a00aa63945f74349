"""How components become clusters."""
