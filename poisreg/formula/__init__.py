"""R's formula language.

From text to terms: `parser` builds the trees of `syntax`, and `formula` and `terms` expand them.
From expressions to `values`: `evaluate` applies `operators` and `functions`, and keeps what they learn in a `state`.
From terms to named columns: `columns`, with `contrasts`.
"""
