"""The typed blocks of a text, and the places where it may be cut."""
