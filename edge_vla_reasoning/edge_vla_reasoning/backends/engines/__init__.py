"""What runs a generative model: TensorRT-LLM, transformers, or a server."""
