"""Reading tables from files and DataFrames, and giving their cells a meaning."""
