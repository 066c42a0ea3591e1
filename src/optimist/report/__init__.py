"""Rendering of results as terminal tables, Matplotlib plots and HTML.

Each result type has a view module in `optimist.views`, which defines `build_summary(result) ->
Summary` and `PLOTS`. `PLOTS` maps plot names to functions of a result and axes, or is a function
that returns such a mapping for a result. A plot function's docstring is its caption.
"""
