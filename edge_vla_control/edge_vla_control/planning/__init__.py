"""Plans collision-free trajectories. Nothing here moves the arm."""
