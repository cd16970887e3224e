"""A fitted model as a JSON file with no rows in it, and back. docs/saving.md describes the format.

Every later version must open every file, so the format has its own words, and follows no class of the package. Each
file here writes one section of it and reads it back. `record.py` and `reading.py` put the sections
together.
"""
