"""The skills that need the simulator, which the agent finds by an entry point."""
