"""Engines, which run a generative model: with TensorRT-LLM, with transformers, or by HTTP."""
