"""The cache of compiled patterns."""

import sys
from importlib.util import cache_from_source
from pathlib import Path

import pytest

from mcpfw.scanning.secrets import SecretScanner
from mcpfw.util import patternset
from mcpfw.util.patternset import PatternSet


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (folder := Path(cache_from_source(patternset.__file__)).parent).mkdir(parents=True)
    return folder


def hits(pattern, **options):
    return PatternSet([pattern], is_built_in=True, **options).hits(b"ab AB ab")


def test_each_set_is_compiled_once_and_keeps_its_own_patterns_and_flags(folder, monkeypatch):
    for _ in range(2):
        assert hits(b"ab") == [(0, 2), (0, 8)]
        assert hits(b"ab", caseless=True) == [(0, 2), (0, 5), (0, 8)]
        assert hits(b"AB") == [(0, 5)]
        monkeypatch.setattr(patternset, "_compile", None)


def test_a_damaged_file_is_replaced(folder):
    hits(b"AB")
    [file] = folder.iterdir()
    whole = file.read_bytes()
    for damaged in (b"", whole[:-9], whole[:99] + b"\xff\xff" + whole[101:]):
        file.write_bytes(damaged)
        assert hits(b"AB") == [(0, 5)]
        assert file.read_bytes() != damaged


def test_other_patterns_may_hold_secrets_and_are_never_written(folder):
    assert PatternSet([b"secret"]).found_in(b"a secret")
    assert not list(folder.iterdir())


def test_a_folder_that_cannot_be_written_is_no_fault(folder):
    folder.rmdir()
    assert hits(b"AB") == [(0, 5)]


def test_no_set_that_holds_an_own_secret_is_written(folder):
    SecretScanner()
    built_in = set(folder.iterdir())
    assert SecretScanner(["only this test has this secret"]).scan_text(b"only this test has this secret")
    assert set(folder.iterdir()) == built_in
