format: 1
description: Qwen2.5-VL-3B on transformers, in process, FP16
license: Qwen Research License (non-commercial)
engine: transformers
weights: Qwen/Qwen2.5-VL-3B-Instruct
vision:
  coordinates: pixels
  token_px: 28
  min_tokens: 4
  max_tokens: 640
