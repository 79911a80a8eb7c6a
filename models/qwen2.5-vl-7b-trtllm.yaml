format: 1
description: Qwen2.5-VL-7B on TensorRT-LLM, in process (not on Jetson)
license: Apache-2.0
engine: trtllm
weights: Qwen/Qwen2.5-VL-7B-Instruct
vision:
  coordinates: pixels
  token_px: 28
  min_tokens: 4
  max_tokens: 640
