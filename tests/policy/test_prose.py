"""A text names the same paths with its prose and without."""

from pathlib import Path
from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from mcpfw.config.servers import Command
from mcpfw.policy import patterns, prose, unicode
from mcpfw.policy.own_folder import OwnFolder
from mcpfw.policy.prose import without_prose
from mcpfw.util import pieces

GLOBS = patterns.PathGlobs(["/etc/*", "*/.ssh/*", "*secret*", "*.pem"])
COMMAND = Command(program="a", args=(), env={}, cwd=Path("/x"), idle_timeout_seconds=1)
OWN = OwnFolder(Path("/x/fw"), [Path("/x/fw/.env")], COMMAND)
WORDS = """/etc/passwd /x/fw fw/.env / /.. /../.. ../ \\ etc e t c x fw file: fi le: f %66ile: %2f %0a a.pem secret
hello " ' ~ . c: é""".split()  # noqa: SIM905
lines = st.lists(st.sampled_from([*WORDS, " ", "\0", "\r", "\u200c", "\x85"]), max_size=3).map("".join)
texts = st.lists(lines | st.sampled_from(["", "t", "some words"]), max_size=9).map("\n".join)


def verdicts(text):
    return GLOBS.match(text) is None, OWN.is_named_by(text)


@settings(max_examples=1000)
@given(texts, st.sampled_from([4, 65536]))
@example("file:///e\nt\nc\n/passwd", 65536)
@example("\n\n\n\n/etc/my file", 65536)
@example("\nnode_modules\nbuild\na.pem\n", 65536)
@example("hello\nsome\nwords\n/../etc/passwd here", 65536)
def test_the_verdicts_are_the_same(text, piece):
    plain = verdicts(text)
    with patch.object(pieces, "PIECE_BYTES", piece), patch.object(prose, "_LONG", 0):
        assert verdicts(text) == plain


def test_most_of_a_text_goes():
    assert (
        without_prose("Dear all,\n" + "some words\n\n" * 500 + "/a/b\nend")
        == "Dear all,\nsome words\n\nsome words\n\n/a/b\nend"
    )


@given(st.text("aAe /ßİΣ\u0301\u0323\u200c\u212b", max_size=30))
def test_folding_in_pieces_changes_nothing(text):
    whole = unicode.folded_paths(text)
    with patch.object(pieces, "PIECE_BYTES", 3):
        assert unicode.folded_paths(text) == whole
