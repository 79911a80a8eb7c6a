"""The skills that come with the agent. Every module here is searched for them."""
