"""Learning to prompt a policy: what came of each wording, and better words for the next."""

from edge_vla_skills.policy.prompting.notebook import remember, reword

__all__ = ["remember", "reword"]
