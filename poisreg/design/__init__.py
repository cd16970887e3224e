"""The rows of a model as blocks, and the products with X. Factors stay integer codes throughout."""
