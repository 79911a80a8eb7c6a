"""The reasoner that needs no GPU: a parser, SigLIP2, OCR and geometry."""
