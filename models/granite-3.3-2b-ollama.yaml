format: 1
description: The embedded model, with IBM Granite 3.3 2B on Ollama for words that the grammar cannot read
license: Apache-2.0
engine: http
text_only: true
server:
  dialect: ollama
  endpoint: http://127.0.0.1:11434/v1
  model_name: granite3.3:2b
