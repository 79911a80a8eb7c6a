# Options of trtllm-serve. With no guided decoding back end, it drops a schema silently.
guided_decoding_backend: xgrammar
kv_cache_config:
  enable_block_reuse: false
  max_tokens: 16384
