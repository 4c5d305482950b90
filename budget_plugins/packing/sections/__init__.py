"""The parts of a prompt that share its free tokens, one to a file."""
