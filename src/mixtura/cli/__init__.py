"""The mixtura command: one file a subcommand."""
