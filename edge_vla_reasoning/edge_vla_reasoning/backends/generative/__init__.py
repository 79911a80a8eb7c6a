"""The reasoner that asks a generative vision-language model, and checks what it answers."""
