# What the agent found when it looked for a thing that a site rule names.

string thing              # The rule's words.
uint32[] entity_ids       # May be empty.
