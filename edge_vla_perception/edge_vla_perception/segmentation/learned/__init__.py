"""The ``sam`` segmenter: SAM 2.1 draws masks where geometry is in doubt, and depth selects them."""
