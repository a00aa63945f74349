"""Sources of rows that are not an ordinary array in memory."""
