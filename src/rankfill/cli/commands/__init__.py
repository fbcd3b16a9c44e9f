"""One module for each command, holding a command of the same name."""
