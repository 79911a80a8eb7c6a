format: 1
description: Qwen2.5-VL-3B on llama.cpp, 4-bit GGUF
license: Qwen Research License (non-commercial)
engine: http
weights: ggml-org/Qwen2.5-VL-3B-Instruct-GGUF
weight_files:
  - Qwen2.5-VL-3B-Instruct-Q4_K_M.gguf
  - mmproj-Qwen2.5-VL-3B-Instruct-f16.gguf
vision:
  coordinates: pixels
  token_px: 28
  min_tokens: 8
  max_tokens: 1280
server:
  dialect: llamacpp
  endpoint: http://127.0.0.1:8080/v1
  model_name: Qwen/Qwen2.5-VL-3B-Instruct
