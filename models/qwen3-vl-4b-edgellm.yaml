format: 1
description: Qwen3-VL-4B on TensorRT Edge-LLM, FP16 (JetPack 7.2)
license: Apache-2.0
engine: http
weights: Qwen/Qwen3-VL-4B-Instruct
vision:
  coordinates: 0-1000
  token_px: 32
  # An engine built with Edge-LLM's defaults shrinks any image over 512 tokens.
  min_tokens: 64
  max_tokens: 512
server:
  dialect: edgellm
  endpoint: http://127.0.0.1:8000/v1
  model_name: Qwen/Qwen3-VL-4B-Instruct
