"""Showing a page in a notebook."""

import html


def as_iframe(page: str) -> str:
    """Wrap an HTML page in a sandboxed iframe, which keeps its styles and the notebook's apart."""
    return (
        f'<iframe sandbox title="Gapwright" srcdoc="{html.escape(page)}" '
        'style="width:100%;height:720px;border:0;resize:vertical"></iframe>'
    )
