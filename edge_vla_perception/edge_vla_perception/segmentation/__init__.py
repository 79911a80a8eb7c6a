"""The built-in segmenter, which finds objects from depth and colour with no learned model."""
