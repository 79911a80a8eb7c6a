"""The back end for generative vision-language models, whose replies are checked before use."""
