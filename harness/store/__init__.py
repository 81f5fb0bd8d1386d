"""Writes runs and exported programs to folders."""
