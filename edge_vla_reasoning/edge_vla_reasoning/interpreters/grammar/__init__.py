"""From typed words to commands, with no model."""
