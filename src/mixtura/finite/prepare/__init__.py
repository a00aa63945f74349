"""What a table needs before a mixture is fitted to it."""
