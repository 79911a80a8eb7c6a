"""Memory, programs and learned policies, as skills that the agent loads as plug-ins."""
