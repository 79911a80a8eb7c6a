"""The default back end, which needs no GPU: SigLIP2 for names, and RapidOCR for printed text."""
