"""The built-in scene model, which gives entities ids that last from frame to frame."""
