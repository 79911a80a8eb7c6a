"""The built-in segmenter, which finds things from depth and colour with no learned model."""
