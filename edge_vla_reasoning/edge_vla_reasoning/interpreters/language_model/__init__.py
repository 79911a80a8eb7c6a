"""The interpreter in which a language model reads the words.

1. The model divides an instruction into `steps.PlainStep`s: an action, a thing and a place.
2. `steps` types those as a `TaskSpec`, with the grammar's vocabulary.
3. `interpreter` compares the result with the grammar's own reading, and `review` with the words.
   Words in another language are compared through a translation, which is a separate reply.
"""
