format: 1
description: Qwen3-VL-4B on vLLM
license: Apache-2.0
engine: http
weights: Qwen/Qwen3-VL-4B-Instruct
vision:
  coordinates: 0-1000
  token_px: 32
  min_tokens: 64
  max_tokens: 512
server:
  dialect: vllm
  endpoint: http://127.0.0.1:8000/v1
  model_name: Qwen/Qwen3-VL-4B-Instruct
