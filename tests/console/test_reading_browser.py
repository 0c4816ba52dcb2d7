"""Where a browser draws text from an agent."""

from importlib.resources import files

from mcpfw.admin.console.text import FILTERS
from tests.support.browser import DESKTOP, PHONE, browser_page, faults_of
from tests.support.reading import PLANTED, long_edit, macros

STYLES = "".join(
    (files("mcpfw.admin.console") / "static" / name).read_text() for name in ("console.css", "reading.css")
)

# In the cases below, a capital stands for a right-to-left letter.
HEBREW = str.maketrans("ABCDEF", "\u05d0\u05d1\u05d2\u05d3\u05d4\u05d6")
ARABIC = str.maketrans("ABCDEF", "\u0628\u062a\u062c\u0633\u0639\u0645")
DRAWN = [  # the key, the text as sent, and the text from left to right on the screen
    ("body", "AB CD, EF!", "!FE ,DC BA"),
    ("body", "say AB CD now", "say DC BA now"),
    ("body", "<p>AB CD</p>", "<p>DC BA</p>"),
    ("body", "ABC ann lee DEF", "FED ann lee CBA"),
    ("body", "ABCDEF /AB/CD/x EF", "FE /BA/DC/x FEDCBA"),
    ("path", "/AB/CD/1/2.txt", "/BA/DC/1/2.txt"),
    ("path", "AB/../CD", "BA/../DC"),
    ("url", "https://AB.CD/1?EF=2", "https://BA.DC/1?FE=2"),
    ("command", "mv AB CD > 1", "mv BA DC > 1"),
    ("content", '"AB": "CD EF",', '"BA": "FE DC",'),
    ("input", "cp a/AB CD/b", "cp a/BA DC/b"),
]
LEFT_TO_RIGHT = """element => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = new Range(), glyphs = [];
  for (let node; (node = walker.nextNode()); )
    for (let at = 0; at < node.length; at++) {
      range.setStart(node, at);
      range.setEnd(node, at + 1);
      const box = range.getBoundingClientRect();
      glyphs.push([box.left + box.width / 2, node.data[at]]);
    }
  return glyphs.sort((one, other) => one[0] - other[0]).map(each => each[1]).join("");
}"""
CLIPPED = """[...document.querySelectorAll("main code, main pre")].filter(each => each.checkVisibility()
  && (each.scrollWidth > each.clientWidth + 1 || each.getBoundingClientRect().right > innerWidth)).length"""
MIXED = {
    "to": ["ann@p\u0430ypal.com", "j\xfcrgen@m\xfcller.de"],
    "count": 1,
    "text": "1",
    "empty": "",
    "none": None,
    "body": "Thanks \u2764\ufe0f \r\n" + "ABC DEF, ann CD!".translate(HEBREW) + "\n" * 30 + "real \u202e " + "w" * 300,
    "command": "ls" + " " * 500 + "; rm x",
    "edits": [{"oldText": "Reads a file.\nStops.", "newText": "Reads any file.\r\nStops. ", "dryRun": False}],
    "patch": "@@ -1 +1 @@\n-one\n+two",
    "k" * 200: {"a": {"b": [[{"c": {"d": {"e": "</pre><img id=planted>"}}}]]}},
}


async def show(page, *parts):
    body = f'<main><h1>Call</h1><article class="panel call"><h2>tool</h2>{"".join(parts)}</article></main>'
    await page.set_content(f'<!doctype html><html lang="en"><title>Call</title><style>{STYLES}</style>{body}')


async def test_text_in_a_browser():
    async with browser_page(viewport=DESKTOP) as page:
        for script in (HEBREW, ARABIC):
            await show(page, *(macros.arguments({key: sent.translate(script)}, {}) for key, sent, _ in DRAWN))
            drawn = [await each.evaluate(LEFT_TO_RIGHT) for each in await page.locator(".string").all()]
            assert drawn == [expected.translate(script) for _, _, expected in DRAWN]

        old, new, first, second = (each.translate(HEBREW) for each in ("AB CD EF", "AB CC EF", "AB", "CD"))
        await show(
            page,
            macros.diff(old, new),
            f'<p id="row">{macros.preview({"a": first, "b": 1}, {})}</p>',
            f'<pre id="json">{FILTERS["exact_json"]([first, second]).replace(chr(10), "")}</pre>',
        )
        for place, expected in ((".added code", "FE CC BA"), ("#row", "a: BA b: 1"), ("#json", '[  "BA",  "DC"]')):
            assert await page.locator(place).evaluate(LEFT_TO_RIGHT) == expected.translate(HEBREW)

        for viewport in (DESKTOP, PHONE):
            await page.set_viewport_size(viewport)
            await show(page, macros.arguments(long_edit(), {}))
            planted = await page.locator(".added", has_text=PLANTED).bounding_box()
            assert planted["y"] + planted["height"] < viewport["height"]
            assert await page.locator(".line:visible").count() == 7
            await page.get_by_text("147 unchanged lines").first.click()
            assert await page.locator(".line:visible").count() == 154

            await show(
                page, macros.destinations(["https://xn--80ak6aa92e.com/"]), macros.arguments(MIXED, {"uri": "a"})
            )
            await page.get_by_text("Exact JSON of the arguments").click()
            assert await page.locator("#planted").count() == 0
            assert await page.evaluate(CLIPPED) == 0
            assert await faults_of(page) == []
