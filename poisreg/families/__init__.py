"""What one row contributes to a fit: links, variance functions, GLM families and distributions of counts."""
