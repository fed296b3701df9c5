"""Showing a page in a notebook."""

import html


def for_notebook(page: str) -> str:
    """In a frame, so that neither the page nor the notebook restyles the other."""
    return (
        f'<iframe sandbox title="Gapwright" srcdoc="{html.escape(page)}" '
        'style="width:100%;height:720px;border:0;resize:vertical"></iframe>'
    )
