"""The benchmark: which trials to run, running them, keeping their records, and reporting."""
