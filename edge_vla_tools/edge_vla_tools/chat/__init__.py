"""`edge-vla chat`: a conversation that ends in calls of skills."""
