format: 1
description: Qwen2.5-VL-3B on Ollama, 4-bit
license: Qwen Research License (non-commercial)
engine: http
vision:
  coordinates: pixels
  token_px: 28
  # Ollama enlarges any image under 1024 tokens.
  min_tokens: 1024
  max_tokens: 1280
server:
  dialect: ollama
  endpoint: http://127.0.0.1:11434/v1
  model_name: qwen2.5vl:3b
