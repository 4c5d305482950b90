"""Typed chat messages: reading them, grouping them into turns, and counting them."""
