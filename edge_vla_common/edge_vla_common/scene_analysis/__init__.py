"""Facts that several nodes derive from a scene: shapes, and what rests on what."""
