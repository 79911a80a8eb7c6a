format: 1
description: Qwen-VL-Max hosted by Alibaba Cloud; camera images leave your machine
license: Alibaba Cloud's terms of service
engine: http
vision:
  coordinates: pixels
  token_px: 28
  min_tokens: 4
  max_tokens: 1280
server:
  dialect: openai
  endpoint: https://dashscope-intl.aliyuncs.com/compatible-mode/v1
  model_name: qwen-vl-max
  api_key_variable: DASHSCOPE_API_KEY
