"""How much a text bears on a query."""
