"""Scene files, and the layouts and conditions drawn from them."""
