"""The ``edge-vla`` command line."""
