"""The recognition models: the embedded ones, and generative ones with the engines that run them."""
