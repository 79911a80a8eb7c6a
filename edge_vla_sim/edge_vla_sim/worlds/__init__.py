"""Scene files, their layout on the table, and the benchmark's random variations of them."""
