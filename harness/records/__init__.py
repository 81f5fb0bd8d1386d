"""What a finished run or sweep holds, and how its files are read."""
