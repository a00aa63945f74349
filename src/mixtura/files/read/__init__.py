"""Files of any format as tables, and which of their rows and cells are measurements."""
