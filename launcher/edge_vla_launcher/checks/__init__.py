"""What `edge-vla test` runs, and how it counts."""
