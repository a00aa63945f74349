"""Sources of row blocks, and the threads that work through them."""
