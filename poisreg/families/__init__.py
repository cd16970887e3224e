"""What one row contributes to a fit: links, variances, deviances and count distributions."""
