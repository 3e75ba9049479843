"""What is asked of every page that a browser test reaches."""

import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe

TABLET = {"width": 768, "height": 1024}


def look_at(page, name):
    """The page has no serious fault of accessibility, and fits a tablet. SCREENSHOTS names a folder for pictures."""
    page.wait_for_load_state()
    # After a resize, Chromium scrolls back to a focused field in the middle of the next click.
    page.evaluate("document.activeElement.blur()")
    page.evaluate("document.querySelectorAll('[data-figure]').forEach((plot) => plot.checkVisibility() && draw(plot))")
    page.wait_for_function("() => !document.querySelector('[data-height]:not([data-figure]):empty')")
    _picture(page, name)
    found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert {each["id"]: each["nodes"][0]["html"][:200] for each in serious} == {}, name
    laptop = page.viewport_size
    page.set_viewport_size(TABLET)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth", timeout=20_000)
    _picture(page, f"{name}-tablet")
    page.set_viewport_size(laptop)


def _picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
