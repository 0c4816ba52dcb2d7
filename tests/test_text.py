from hypothesis import given
from hypothesis import strategies as st

from mcpfw.util.text import MAX_NAME_LENGTH, short_name, timestamp, visible


def test_hidden_characters_are_written_out():
    assert visible("é\n\x1b\u202e\u3164\ud800\U000e0041") == r"é\n\x1b\u202e\u3164\ud800\U000e0041"


@given(st.text(st.characters()), st.integers(1, 200))
def test_a_short_name_is_short_and_printable(text, times):
    shown = short_name(text * times)
    assert shown.isprintable() and len(shown) <= MAX_NAME_LENGTH


def test_timestamps():
    assert timestamp(1.5) == "1970-01-01T00:00:01.500Z"
