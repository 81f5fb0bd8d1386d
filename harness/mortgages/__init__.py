"""The only code that knows about mortgages."""
