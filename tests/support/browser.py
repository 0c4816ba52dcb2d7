"""A page in headless Chromium."""

import os
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

from tests.support.programs import NODE_FOLDER, need, need_node
from tests.support.waiting import PATIENCE_SECONDS

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 740}


@asynccontextmanager
async def browser_page(**context_options):
    flags = ["--disable-background-networking", "--disable-component-update"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=need("chromium"),
            args=flags,
            chromium_sandbox=os.geteuid() != 0,  # the sandbox does not start as root
        )
        try:
            context = await browser.new_context(**context_options)
            context.set_default_timeout(PATIENCE_SECONDS * 1000)
            yield await context.new_page()
        finally:
            await browser.close()


async def faults_of(page):
    """What axe-core calls serious or critical, in both colour schemes, and whether the page is too wide."""
    need_node("axe-core")
    await page.evaluate((NODE_FOLDER / "node_modules" / "axe-core" / "axe.min.js").read_text())
    faults = [] if await page.evaluate("document.documentElement.scrollWidth <= innerWidth") else ["too wide"]
    for scheme in ("dark", "light"):
        await page.emulate_media(color_scheme=scheme)
        found = await page.evaluate(
            "axe.run({resultTypes: ['violations'], preload: false}).then(all => all.violations)"
        )
        serious = (each for each in found if each["impact"] in ("serious", "critical"))
        faults += [f"{each['id']} ({scheme}): {node['html'][:200]}" for each in serious for node in each["nodes"]]
    return faults
