"""The types of a run's JSON files, to which mypy holds both their writers and their readers.

JSON has no NaN or infinity, so a number that can be either may be None. A key that some stored
run lacks is not required: read it with `get`.
"""
