"""Chromium, kept off the network, and ways to read a view in it."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import require

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


def tile(page, label):
    return page.locator(f'.tiles [data-id="{label}"] dd')


def figure(page, card):
    """What plotly has drawn in a card."""
    page.locator(f"{card} .main-svg").first.wait_for()
    return page.locator(f"{card} .plot").evaluate("({ data, layout }) => ({ data, layout })")


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")
