"""R's formula language: text to terms, expressions to values, terms to named columns."""
