"""Deciding which text earns its tokens."""
