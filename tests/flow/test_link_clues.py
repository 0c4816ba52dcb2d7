"""The quick search for links, against the plain one."""

from hypothesis import given, settings
from hypothesis import strategies as st

from mcpfw.protocol.links import links_in, parts_with_links

WORDS = r"""http HTTPS httpſ wſs ws ftp mailto ssh : :// // \\ / ? # www WWW. . example.com é.рф 10.0.0.1 :8080 a @ [ (
) - _ %41 xn--a""".split()  # noqa: RUF001, SIM905


@settings(max_examples=1000)
@given(st.lists(st.sampled_from([*WORDS, " ", "\n", "\xa0"]), max_size=9).map("".join))
def test_no_link_is_lost(text):
    assert list(links_in(parts_with_links(text.encode()).decode())) == list(links_in(text))


def test_words_without_a_clue_are_left_out():
    assert parts_with_links(b"see a/b: then www.example.com or not") == b" www.example.com"


def test_a_text_with_very_many_clues_is_kept_whole():
    text = b"a.b/c " * 5000 + b"https://example.com"
    assert parts_with_links(text) == text
