"""The plain data that the nodes exchange."""
