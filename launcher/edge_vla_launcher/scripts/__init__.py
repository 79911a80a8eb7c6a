"""Scripts that need third-party libraries, so the launcher runs them and never imports them."""
