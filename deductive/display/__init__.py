"""Values, charts and trees as text, for the terminal, and as SVG and HTML.

Nothing below this package imports it. The types that can draw themselves find their views through this table.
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
