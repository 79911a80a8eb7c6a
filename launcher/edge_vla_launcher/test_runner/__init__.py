"""The test runner behind ``edge-vla test``."""
