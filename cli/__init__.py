"""The command line: options, progress bars and messages."""
