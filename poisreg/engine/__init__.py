"""Fisher scoring and Newton steps over blocks of rows, with rank and separation."""
