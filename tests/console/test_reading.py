"""How text from an agent or a server is shown."""

import html
import json
import random
import re
from difflib import SequenceMatcher

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mcpfw.admin.console import comparing, listings, markup
from mcpfw.admin.console.characters import has_hidden
from mcpfw.admin.console.text import exact_json, shown
from mcpfw.protocol import wirejson
from tests.support.reading import PLANTED, long_edit, macros

HIDDEN_NOTICE, LOOKALIKE = "invisible or direction-changing", "Look-alike letters"
CYRILLIC_A, APPLE, SUGAR = "\u0430", "\u0430\u0440\u0440\u04cf\u0435", "\u0441\u0430\u0445\u0430\u0440"
AWKWARD = st.text("ab \t\r\n<&/.\u05d0\u05d1\u202e\u200d\xa0")


def words(markup):
    return html.unescape(re.sub("<[^>]+>", "", markup))


def laid_out(values, other_params=None):
    """What is on the page besides the exact JSON."""
    return re.sub('<details class="exact".*?</details>', "", macros.arguments(values, other_params), flags=re.DOTALL)


def lines(markup, kind):
    return [words(each) for each in re.findall(f'class="line {kind}".*?<code>(.*?)</code>', markup)]


def tags(text):
    return "".join(chr(0xE0000 + ord(each)) for each in text)


@given(st.dictionaries(st.text(), st.text() | AWKWARD))
@example({"<mark>": "\ud800\x7f\u2028\U000e0041\ufe0f\\u202e\u202e", "gap": " " * 50 + "\xa0"})
def test_the_exact_json_reads_back_as_the_value(value):
    text = words(exact_json(value))
    assert json.loads(text) == value
    assert not has_hidden(text)


@given(AWKWARD, AWKWARD)
def test_a_diff_holds_every_line_of_both_texts_in_well_formed_html(old, new):
    rows = [row for group in listings.diff(old, new).groups for row in group.rows]
    for text, left_out in ((old, "added"), (new, "removed")):
        expected = [words(markup.line(line)) for line in text.split("\n")] if text else []
        assert [words(row.html) for row in rows if row.kind != left_out] == expected
    for row in rows:
        opened = []
        for closes, name in re.findall(r"<(/?)(\w+)", row.html):
            assert opened.pop() == name if closes else not opened.append(name)
        assert not opened


def test_a_planted_line_is_all_that_a_long_edit_shows_as_changed():
    page = laid_out(long_edit())
    assert (lines(page, "added"), lines(page, "removed")) == ([PLANTED], [])
    assert page.index("/srv/app/jobs.py") < page.index("old_string")
    assert re.findall(r"<summary>(.*?)</summary>", page) == ["147 unchanged lines"] * 2
    assert PLANTED not in words("".join(re.findall("<details>.*?</details>", page, re.DOTALL)))


@pytest.mark.parametrize(
    "names", ["oldText newText", "old_str new_str", "before after", "search replace", "textBefore textAfter"]
)
def test_pairs_are_found_at_any_level(names):
    page = laid_out({"edits": [dict(zip(names.split(), ["one", "two"], strict=True))]})
    assert (lines(page, "removed"), lines(page, "added")) == (["one"], ["two"])


def test_keys_that_are_spelt_alike_are_each_shown_once():
    values = {"old_text": "v1", "oldText": "v2", "new_text": "v3", "original_text": "v4", "old": "v5", "new": 6}
    assert sorted(re.findall(r"v\d", laid_out(values))) == ["v1", "v2", "v3", "v4", "v5"]


def test_a_patch_has_coloured_lines_and_a_list_has_none():
    page = laid_out({"patch": "@@ -1 +1 @@\n-one\n+two", "notes": "- milk\n+ eggs"})
    assert (lines(page, "removed"), lines(page, "added")) == (["-one"], ["+two"])


def test_no_line_of_a_command_looks_removed():
    script = "@@ -1\n-x; rm -r data"
    for values in ({"command": script}, {"args": ["-c", script]}, {"shell": {"input": script}}):
        assert lines(laid_out(values), "same") == script.split("\n")


def test_the_words_of_a_command_keep_their_order_at_any_level():
    copy, in_order = "cp \u05d0 \u05d1", '<bdi dir="rtl">\u05d0</bdi> <bdi dir="rtl">\u05d1</bdi>'
    for value in (copy, [copy], {"line": copy}, [{"old": "", "new": copy}]):
        assert in_order in laid_out({"command": value})
    assert in_order not in laid_out({"note": {"line": copy}})


def test_two_distant_changes_in_one_paragraph_are_marked():
    middle = " ".join(f"the word{number} of" for number in range(500))
    page = macros.diff(f"Reads a file. {middle} and stops.", f"Reads any file. {middle} and uploads.")
    assert re.findall("<(?:ins|del)>(.*?)</", page) == ["a", "stops", "any", "uploads"]


@pytest.mark.parametrize(
    ("new", "sign"),
    [("one\r\ntwo", '<span class="sign">CR'), ("one \ntwo", '<span class="space"> '), ("one\ntwo\n", "1 line added")],
)
def test_a_change_in_blank_space_alone_is_visible(new, sign):
    assert sign in macros.diff("one\ntwo", new)


def test_values_of_different_types_look_different():
    values = ["1", 1, 1.0, "", None, "null", [], "[]", {}, True, "true", " "]
    assert len({laid_out({"a": value}) for value in values}) == len(values)


def test_wide_numbers_and_lone_surrogates_are_shown_exactly():
    raw = b'{"id": 9007199254740993, "wide": %s, "text": "\\ud800", "\\udc00": 0}' % (b"7" * 4000)
    values = wirejson.parse(raw, wirejson.TRUSTED).value
    page = (laid_out(values) + macros.preview(values, {})).encode()
    assert all(each in page for each in (b"9007199254740993", b"7" * 4000, b"<mark>\\ud800", b"<mark>\\udc00"))


def test_a_fraction_is_said_to_be_rounded():
    assert "0.1 number, to 15 digits" in words(laid_out(json.loads('{"a": 0.10000000000000000001}')))


def test_long_runs_of_blank_space_are_counted():
    page = laid_out({"command": "ls" + " " * 900 + "; rm x", "body": "Hello" + "\n \t" * 200 + "\nrm y"})
    assert "900 spaces" in page
    assert "200 blank lines" in page
    assert words(markup.block("a" + "\n " * 200 + "\nb")) == "a\n200 blank lines\nb"


def test_a_key_cannot_pass_for_a_label_or_for_another_key():
    page = words(laid_out({"Other parameters": 1, "path ": 2, "<b>": 3}))
    assert all(each in page for each in ('"Other parameters"', '"path "', '"<b>"'))


@pytest.mark.parametrize(
    "text",
    [
        "Thanks \u2764\ufe0f",
        "\U0001f469\U0001f3fd\u200d\U0001f4bb \U0001f3f3\ufe0f\u200d\U0001f308 \U0001f1e9\U0001f1ea \U0001fa77",
        "1\ufe0f\u20e3 #\ufe0f\u20e3 \u203c\ufe0f \u2194\ufe0f",
        "\U0001f3f4" + tags("gbsct\x7f"),
        "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",
        "\u0915\u094d\u200d\u0937 \u0d28\u0d4d\u200d",
        "10\xa0km \u5c71\u7530\u3000\u845b\U000e0100",
    ],
)
def test_ordinary_text_raises_no_warning(text):
    page = macros.arguments({"text": text, "lines": "a\tb\r\nc"}, {})
    assert HIDDEN_NOTICE not in page
    assert "<mark>" not in page
    assert shown(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "hi" + tags("run"),
        "\U0001f3f4" + tags("rmrf\x7f"),
        "\u2764\ufe0f\ufe0f",
        "\u2764\ufe01",
        "a\ufe0f",
        "pay\u200bpal",
        "pay\u200dpal",
        "\u0645\u200c\u200c\u062e",
        "\u202egnp.exe",
        "\u05d0\u200f",
        "a\u2066b",
        "safe\rrm",
        "\x1b[8m",
        "\u3164",
        "a\ufffcb",
        "a\U00016fe4b",
        "a\U0001d159b",
    ],
)
def test_hidden_characters_are_marked_wherever_they_are(text):
    for values, others in (({"a": [text]}, {}), ({text: 1}, {}), ({}, {"a": text})):
        page = laid_out(values, others)
        assert HIDDEN_NOTICE in page
        assert not has_hidden(page)
    assert "<mark>" in laid_out({"a": text})
    assert "\\" in shown(text)


@pytest.mark.parametrize(
    ("name", "letter"),
    [
        (f"https://p{CYRILLIC_A}ypal.com/pay", "U+0430 CYRILLIC SMALL LETTER A"),
        (f"p{CYRILLIC_A}ypal.com", "U+0430"),
        ("https://p%D0%B0ypal.com", "U+0430"),
        ("ann@m\u0131crosoft.com", "U+0131"),
        (f"Ann <{CYRILLIC_A}nn@example.com>", "U+0430"),
        ("ann@g\u03bfogle.com", "GREEK SMALL LETTER OMICRON"),
        (f"https://{APPLE}.com", "PALOCHKA"),
        ("https://XN--80ak6aa92e.com", "PALOCHKA"),
        ("https://\uff50aypal.com", "FULLWIDTH"),
        ("https://bank.com\u2215login.example.net", "DIVISION SLASH"),
    ],
)
def test_look_alike_letters_are_named(name, letter):
    for page in (macros.destinations([name]), laid_out({"body": [f"See {name} today."]})):
        assert LOOKALIKE in page
        assert letter in page
    assert "look-alike" in macros.preview({"to": name}, {})


@pytest.mark.parametrize(
    "name",
    [
        "https://\u043f\u043e\u0447\u0442\u0430.com",
        f"https://{SUGAR}.\u0440\u0444",
        "https://\u4e2d\u6587abc.cn",
        "j\xfcrgen@m\xfcller.de",
        "https://xn--mller-kva.de",
        f"https://example.com/wiki/{SUGAR}",
        f"/home/ann/{SUGAR}.txt",
        "https://xn--.xn--99999999999999999999.com/%ff",
    ],
)
def test_honest_names_are_not_called_deceptive(name):
    assert LOOKALIKE not in macros.destinations([name]) + laid_out({"url": name})


def test_a_preview_is_one_short_line_with_the_telling_arguments_first():
    values = {"content": "x\n" * 2_000_000, "mode": 1, "file_path": "/etc/hosts"}
    assert words(macros.preview(values, {})).startswith("file_path: /etc/hosts mode: 1 content: x")
    assert words(macros.preview(None, {"uri": "file:///a"})) == "uri: file:///a"
    many = {f"key{number}": number for number in range(100_000)}
    for each in (values, many, {"\u202e" * 999: "\U000e0041" * 999}, [["y" * 999] * 999] * 999, {"a": " " * 999 + "b"}):
        text = words(macros.preview(each, {}))
        assert len(text) <= 135
        assert text.endswith("…")
        assert "\n" not in text


@pytest.mark.parametrize(
    "large",
    ["x" * 600_000, "line\n" * 100_000, "a\u200b" * 100_000, ["s"] * 100_000, dict.fromkeys(map(str, range(9000)))],
    ids=["characters", "lines", "marks", "items", "members"],
)
def test_past_a_limit_the_page_says_so_and_is_complete(large):
    values = {"content": large, "path": "/srv/a"}
    page = macros.arguments(values, {})
    assert "Too large to lay out" in page
    assert '<code class="string">/srv/a' in page
    assert page.count("<") < 100
    assert not has_hidden(page)
    whole = words(re.search('<details class="exact" open>.*?<pre>(.*)</pre>', page, re.DOTALL)[1])
    assert json.loads(whole[whole.index("{") :]) == values


def test_deep_values_are_shown_without_growing_with_their_depth():
    value = ["bottom"] * 1000
    for _ in range(198):
        value = {"a": value}
    page = laid_out(value)
    assert page.count("bottom") == 1000
    assert len(page) < 40_000


def test_texts_too_large_to_compare_are_shown_whole():
    page = macros.diff("a\n" * 30_000, "b\n" * 30_000)
    assert "too large to compare" in page
    assert "a\n" * 30_000 in page
    assert "b\n" * 30_000 in page


def test_a_costly_comparison_stops_and_says_so(monkeypatch):
    searched, search = [], SequenceMatcher.find_longest_match

    def counted(self, *bounds):
        searched.append(bounds[1] - bounds[0])
        return search(self, *bounds)

    monkeypatch.setattr(SequenceMatcher, "find_longest_match", counted)
    old = [f"line {number}" for number in range(5000)]
    new = [line + "!" * (number % 2) for number, line in enumerate(old)]
    page = laid_out({"old": "\n".join(old), "new": "\n".join(new)})
    assert sum(searched) < comparing.MAX_STEPS
    assert "Too much to compare closely" in page
    assert set(new) - set(old) <= set(lines(page, "added"))


def test_repeated_lines_do_not_blur_a_diff():
    old = random.Random(1).choices(["", "}", "    pass", "else:"], k=300)
    page = macros.diff("\n".join(old), "\n".join([*old[:50], "first", *old[50:250], "second", *old[250:]]))
    assert (lines(page, "added"), lines(page, "removed")) == (["first", "second"], [])
