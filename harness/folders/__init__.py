"""Output folders. This needs only the standard library, so that it can act while others load."""
