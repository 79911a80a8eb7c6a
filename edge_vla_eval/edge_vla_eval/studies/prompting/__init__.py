"""How much wording matters to a policy, and how much of that rewording wins back."""
