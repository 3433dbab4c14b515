"""Debian's Chromium, driven by Playwright, and kept to loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 180_000


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "the dashboard's tests need Chromium: apt-get install chromium"
    expect.set_options(timeout=TIMEOUT_MS)
    flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags, timeout=TIMEOUT_MS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def tab(browser, root, **options):
    """Fails if the page throws, breaks its content policy, or asks for anything from another origin."""
    faults = []
    context = browser.new_context(base_url=str(root), **options)
    context.set_default_timeout(TIMEOUT_MS)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(root + "/") or faults.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    try:
        yield page
    finally:
        context.close()
    assert faults == []
