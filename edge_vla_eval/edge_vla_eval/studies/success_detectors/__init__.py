"""Recording what a policy does in the simulator, and scoring judges against the truth."""
