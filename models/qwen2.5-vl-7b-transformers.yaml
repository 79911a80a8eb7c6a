format: 1
description: Qwen2.5-VL-7B on transformers, in process, FP16
license: Apache-2.0
engine: transformers
weights: Qwen/Qwen2.5-VL-7B-Instruct
vision:
  coordinates: pixels
  token_px: 28
  min_tokens: 4
  max_tokens: 640
