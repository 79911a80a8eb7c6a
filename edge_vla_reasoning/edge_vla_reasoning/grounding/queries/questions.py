"""The grammar's question forms, for the chat."""

from edge_vla_reasoning.interpreters.grammar.question_forms import split_question

read_question = split_question
