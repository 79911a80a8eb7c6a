"""Measures the pose, size and shape of a thing from its pixels, for every segmenter."""
