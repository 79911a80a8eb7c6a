format: 1
description: Qwen2.5-VL-3B on TensorRT Edge-LLM, INT4 AWQ (JetPack 7.2)
license: Qwen Research License (non-commercial)
engine: http
weights: Qwen/Qwen2.5-VL-3B-Instruct-AWQ
vision:
  coordinates: pixels
  token_px: 28
  # An engine built with Edge-LLM's defaults shrinks any image over 512 tokens.
  min_tokens: 4
  max_tokens: 512
server:
  dialect: edgellm
  endpoint: http://127.0.0.1:8000/v1
  model_name: Qwen/Qwen2.5-VL-3B-Instruct
