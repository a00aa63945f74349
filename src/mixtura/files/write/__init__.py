"""Files that appear whole or not at all, and tables with their results."""
