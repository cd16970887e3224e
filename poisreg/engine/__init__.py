"""Maximum likelihood over blocks of rows. Start with irls.py, which is the textbook's algorithm."""
