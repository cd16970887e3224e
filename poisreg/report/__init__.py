"""R's printouts and their exports as HTML, Markdown and LaTeX. This is layout alone, with no statistics."""
