"""Draws values, charts and trees: as plain text, for the terminal, and as SVG and HTML.

No lower layer imports this package. A type that can draw itself, such as `Tree`, asks for its view by name. The table
here says which module has each view, and that module is imported on first use.
"""

from deductive._util.views import register_views

register_views(
    __name__,
    {
        "charts": "Triangle",
        "forests": "forest_dot forest_record",
        "items": "in_notebook item_tables proof_tree trace_table",
        "page": "chart_fragment chart_page",
        "reasons": "diagnosis_text unknown_text verdict_text",
        "svg": "tree_svg",
        "trees": "FittedTree draw_tree",
    },
)
