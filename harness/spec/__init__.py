"""From a config and a table to a Model. A config is parsed, and never run as code."""
