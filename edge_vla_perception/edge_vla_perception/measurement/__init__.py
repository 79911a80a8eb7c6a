"""Measures the pose, size and shape of an object from its pixels, for every segmenter."""
