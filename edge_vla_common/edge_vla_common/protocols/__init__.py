"""The extension points. Each module defines one protocol and its entry point group."""
