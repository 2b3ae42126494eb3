"""A model is typeset as mathematics, in the LaTeX that amsmath with amssymb, MathJax and KaTeX all know."""
