"""This machine and this process: paths, cores, the cache, start-up and progress."""
