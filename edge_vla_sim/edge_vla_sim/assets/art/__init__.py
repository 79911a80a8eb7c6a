"""Pictures for cards, objects and the table, drawn when they are first needed."""
