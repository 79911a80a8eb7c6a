"""The work of ``edge-vla memory``: using a memory without a stack, and measuring it."""
