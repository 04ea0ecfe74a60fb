"""Build the manual with: make docs."""

import sklearn_classhard

project = "sklearn-classhard"
release = sklearn_classhard.__version__
copyright = "The sklearn-classhard developers"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_templates"]
templates_path = ["_templates"]
html_theme = "furo"
html_title = project
default_role = "literal"

myst_heading_anchors = 3
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "abort_on_example_error": True,
    "download_all_examples": False,
}
