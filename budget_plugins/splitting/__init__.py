"""Cutting documents into chunks: one engine, to which each structure only supplies boundaries."""
