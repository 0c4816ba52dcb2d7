import pytest

from mcpfw.config.envfile import read_env, update_env
from mcpfw.util.errors import ConfigError


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# note\n\nA=1\nB=2\n\n", "# note\n\nA=new\nB=2\n\n"),
        ("\ufeffB=2\r\n\r\nexport A = 'x # y' # why\r\n", "\ufeffB=2\r\n\r\nexport A = new # why\r\n"),
        ('A=1 # one\nB="x\nA=2"\nA=\n', 'A=new # one\nB="x\nA=2"\nA=new\n'),
        ("B=2\r\n# A=1", "B=2\r\n# A=1\r\nA=new\r\n"),
    ],
)
def test_an_update_changes_the_value_alone(tmp_path, before, after):
    target, link = tmp_path / "real", tmp_path / ".env"
    target.write_bytes(before.encode())
    link.symlink_to(target)
    update_env(link, {"A": "new"})
    assert target.read_bytes().decode() == after


def test_a_new_file_is_private_and_reads_back(tmp_path):
    update_env(tmp_path / ".env", {"A": "it's # \\ odd"})
    assert read_env(tmp_path / ".env")["A"].value == "it's # \\ odd"
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("content", [b"\xef", b"\xef\xbb"])
def test_a_file_that_ends_inside_its_bom_is_refused(tmp_path, content):
    (path := tmp_path / ".env").write_bytes(content)
    with pytest.raises(ConfigError, match="byte 0 is not UTF-8"):
        update_env(path, {"A": "b"})
