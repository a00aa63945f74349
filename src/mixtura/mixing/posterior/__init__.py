"""The prior that the rows imply, and what it says of each of them."""
