# Options of trtllm-serve. With no guided decoding back end, it drops a schema silently.
# With one, vision models start only in releases that have TensorRT-LLM's PR 12284 (March 2026).
guided_decoding_backend: xgrammar
kv_cache_config:
  enable_block_reuse: false
  max_tokens: 16384
