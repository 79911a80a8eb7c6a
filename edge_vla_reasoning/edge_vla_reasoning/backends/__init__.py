"""The models: the embedded ones, and generative ones with their engines."""
