"""From the columns of a table to the coordinates in which `Mixture` fits it, and back."""
