"""The ExecuteInstruction server and its Python client."""
