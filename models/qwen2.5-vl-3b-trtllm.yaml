format: 1
description: Qwen2.5-VL-3B on TensorRT-LLM, in process (not on Jetson)
license: Qwen Research License (non-commercial)
engine: trtllm
weights: Qwen/Qwen2.5-VL-3B-Instruct
vision:
  coordinates: pixels
  token_px: 28
  min_tokens: 4
  max_tokens: 640
