"""The grammar's tokens, for the chat."""

from edge_vla_reasoning.interpreters.grammar.tokens import tokens_of as tokens_of
