format: 1
description: SigLIP2, OCR and a parser, in process on the CPU
license: Apache-2.0
engine: embedded
embedded:
  model: google/siglip2-base-patch16-224
