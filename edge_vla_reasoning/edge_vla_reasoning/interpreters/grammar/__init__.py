"""The built-in interpreter: one open-vocabulary grammar for English, Spanish, German and French.

A lexicon (``LANGUAGE.yaml``) lists only function words, by part of speech (`tags`). Any other run
of words can be a name. `parser` runs these stages:

1. `tokens` splits the text into words and codes, and `typos` corrects misspelt function words.
2. A recursive-descent parser with backtracking (`cursor`) builds the tree of `syntax`:
   - `clauses`, `imperatives`, `approaches`, `statements` and `bans` read clauses;
   - `modifiers`, `complements`, `memberships`, `continuations` and `free_clauses` read what follows
     a noun;
   - `locations`, `prepositions`, `superlatives` and `measures` read where and how far;
   - `nouns`, `words` and `arithmetic` read noun phrases.
3. `descriptions`, `attachment`, `zones` and `ellipsis` give the meaning of a phrase. `placements`,
   `destinations`, `orders` and `arrangements` give that of a clause.
4. `discourse` combines the clauses, with `corrections`, `intents`, `afterthoughts`, `references`,
   `remarks`, `sequences` and `follow_ups`.
5. `safeguards` checks the commands against the prohibitions, and explains a refusal.
6. If a pick does not parse, `loose_picks` sets the words that only describe its thing aside.

A word that forbids, doubts or postpones is only ever taken by a rule that honours it. If no rule
does, the text does not parse.

Other code reaches the parser only through `interpreter.GrammarInterpreter`.
"""
