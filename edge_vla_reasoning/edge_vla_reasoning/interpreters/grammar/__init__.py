"""The built-in interpreter: a rule-based parser for English, Spanish, German and French.

An instruction passes through these stages, which `parser` runs in order:

1. `tokens` splits it into words, and tags them from the language's lexicon (``LANGUAGE.yaml``).
2. `typos` corrects misspelt function words.
3. `rewrite_rules`, `corrections`, `idioms` and `arithmetic` reduce it to plain wording.
4. `clauses` splits it, and refuses prohibitions and conditions.
5. `roles` and ``clause.lark`` parse each clause into a chain of noun phrases.
6. `phrases`, `chains`, `arrangements` and `sequences` build the commands.

Other code reaches the parser only through `interpreter.GrammarInterpreter`.
"""
