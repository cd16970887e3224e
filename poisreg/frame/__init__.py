"""From a formula and data to the blocks of a design, and from per-row results back to labelled rows."""
