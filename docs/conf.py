"""Sphinx's settings. Building the site needs no network, and neither does reading it."""

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.ext.napoleon import GoogleDocstring

import poisreg

project = "poisreg"
release = poisreg.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx_copybutton"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_execution_timeout = 300
nb_merge_streams = True
exclude_patterns = ["**/.ipynb_checkpoints"]

default_role = "code"
add_module_names = False
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
smartquotes_action = "D"  # dashes only: quotes in the text are Python's
copybutton_exclude = ".linenos, .gp, .go, .gt, .gr"

html_theme = "furo"
html_title = f"poisreg {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_math_renderer = "mathml"


def write_mathml(translator, node):
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    translator.body.append(convert(node.astext(), display=display))
    raise nodes.SkipNode


def read_sections(app, what, name, member, options, lines):
    """Napoleon as an extension would take whatever precedes a colon in a property's docstring for its type."""
    lines[:] = GoogleDocstring(lines, what="function").lines()


def skip_shared_member(app, what, name, member, skip, options):
    """Under `:inherited-members: Fit`, leave out everything that `Fit` has."""
    return skip or (options.inherited_members == {"Fit"} and hasattr(poisreg.Fit, name))


def setup(app):
    app.connect("autodoc-process-docstring", read_sections)
    app.connect("autodoc-skip-member", skip_shared_member)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
