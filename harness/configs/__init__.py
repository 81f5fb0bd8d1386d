"""Reads the YAML configs, and checks the settings in them."""
