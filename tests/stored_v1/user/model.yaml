format: 1
description: Qwen2.5-VL-3B on vLLM, INT4 AWQ
license: Qwen Research License (non-commercial)
engine: http
weights: Qwen/Qwen2.5-VL-3B-Instruct-AWQ
vision:
  coordinates: pixels
  token_px: 28
  min_tokens: 4
  max_tokens: 640
server:
  dialect: vllm
  endpoint: http://127.0.0.1:8000/v1
  model_name: Qwen/Qwen2.5-VL-3B-Instruct
