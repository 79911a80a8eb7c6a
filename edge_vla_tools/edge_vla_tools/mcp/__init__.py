"""`edge-vla mcp`: the registry's skills as tools of the Model Context Protocol."""
