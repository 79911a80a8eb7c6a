"""The agent node, which carries out instructions and skill calls, and its Python client."""
