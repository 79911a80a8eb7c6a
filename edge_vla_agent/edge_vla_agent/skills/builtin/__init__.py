"""The agent's built-in skills. The registry loads every module of this package."""
