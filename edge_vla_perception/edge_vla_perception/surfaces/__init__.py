"""Finds the support surfaces other than the table, and divides a frame among them."""
