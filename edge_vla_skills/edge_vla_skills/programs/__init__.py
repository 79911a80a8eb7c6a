"""Short Python programs that call skills: checking them, running them and keeping them."""
