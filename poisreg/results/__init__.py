"""What users touch: fits, their summaries and their tables. The methods here are thin."""
