"""What the benchmark and the studies share: a simulated testbed, run folders and figures."""
