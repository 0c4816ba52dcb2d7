"""A page in headless Chromium."""

import os
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

from tests.support.programs import need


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
            page = await browser.new_page(**context_options)
            page.set_default_timeout(15_000)
            yield page
        finally:
            await browser.close()
