"""The functions that the firewall adds to CEL, through a loaded policy."""

import json
import subprocess
import sys

import pytest

from mcpfw.config.files import YamlFile
from mcpfw.plugin import Caller
from mcpfw.policy import functions
from mcpfw.policy.load import policy_from
from mcpfw.util.errors import ConfigError

ERROR = None


def policy(when):
    return policy_from(YamlFile("policy.yaml", f"rules:\n- {{id: r, when: {json.dumps(when)}, decision: allow}}"))


def holds(when, **arguments):
    reason = policy(when).tool_outcome("t", arguments, Caller("bot"))[1]
    return {"rules: r": True, "default_decision: deny": False, "rules: r (error)": ERROR}[reason]


def table(rows):
    return [pytest.param(row, answer, id=ascii(row)[:60]) for answer, group in rows.items() for row in group]


IN_REPO = {
    True: [
        *("/repo", "/repo/", "/repo/.", "/repo//src/./a.py", "/repo/src/../README.md", "/repo/../repo/a", "/../repo"),
        *("/repo/my notes.txt", "/repo/100%.md", "/repo/a%20b/../c", "/repo/a..b", "/repo/..a", "/repo/...", "/repo/~"),
        *("/repo/Größe/日本語.txt", "/repo/a\u0308", "/repo/10:30.log", "/repo/a\\b", "/repo/$id.tsx", "/repo/a."),
        *("/repo/[...slug]/page.tsx", "/repo/con.py", "/repo/wait…/../a"),
    ],
    False: ["/", "/repo-other/a", "/repository", "/repo/..", "/repo/../private/x", "/repo//../x", "/a/repo", "/100%"],
    ERROR: [
        *("", "a.txt", "repo/a", "./repo", "~/repo", " /repo/a", "file:///repo/a", "C:\\repo\\a", "/c:/repo", "//repo"),
        *("/REPO/a", "/repo./a", "/repo /a", "/repo::$DATA", "/re\u200cpo/a", "/\uff52epo", "/%72epo/a", "/repo\\a"),
        *("/repo/..\\x", "/repo/%2e%2e/x", "/repo/%252e%252e/x", "/repo/..%2fx", "/repo/.. /x"),
        "/repo/\uff0e\uff0e/x",
        *("/repo/.\u200c./x", "/repo/a\\b/../../x", "/repo/a%2fb/../../x", "/repo/.../../x", "/repo/%2e/../x"),
        *('/repo/.."', "/repo/..\u00a0", "/repo/..::$INDEX_ALLOCATION/x", "/repo/%c0%ae%c0%ae/x", "/repo/%u002e."),
        *("/repo/a\0/x", "/repo/a%00", "/repo/a\n/etc/passwd", "/repo/%252525252e", "/x\\..\\repo", "/%2frepo"),
        *("/proc/self/cwd/../../../repo/a", "/repo/" + "a" * 4091, "/repo/" + "\ufdfa" * 4000, 5, None, ["/repo"]),
    ],
}


@pytest.mark.parametrize(("path", "answer"), table(IN_REPO))
def test_a_path_is_inside_or_outside_only_if_all_readings_agree(path, answer):
    assert holds('pathInside(args.path, "/repo")', path=path) is answer
    assert holds('!pathInside(args.path, "/repo/")', path=path) is (ERROR if answer is ERROR else not answer)


FROM_A_BASE = {
    True: ["", ".", "a.txt", "./a/b", "../README.md", "/repo/a", "a b/c: d", "$id.tsx", "./~a", "./..."],
    False: ["../..", "../../private/x", "/etc/passwd"],
    ERROR: [
        *("~", "~root/x", "$HOME/x", "${HOME}x", "%APPDATA%/x", "file:///etc/passwd", "C:x", "C:/x", ":/x", "\\x"),
        *(" /etc/passwd", '"/etc/passwd"', "%2fetc/passwd", "..\\..\\x", "https://example.com/a"),
    ],
}


@pytest.mark.parametrize(("path", "answer"), table(FROM_A_BASE))
def test_a_relative_path_starts_at_the_base(path, answer):
    assert holds('pathInside(args.path, "/repo", args.base)', path=path, base="/repo/src") is answer


@pytest.mark.parametrize(("base", "answer"), [("/", True), ("/other", False), (".", ERROR), ("", ERROR), ("~", ERROR)])
def test_the_base_is_judged_with_the_path(base, answer):
    assert holds('pathInside("repo/a", "/repo", args.base)', base=base) is answer


ON_WINDOWS = {
    True: ["C:\\Repo", "c:/repo/a", "C:\\REPO\\src\\..\\a.txt", "C:\\..\\repo", "C:\\repo\\a~1"],
    False: ["D:\\repo\\a", "C:\\repo\\..\\x", "C:\\repo2", "D:\\..\\C:\\repo"],
    ERROR: [
        *("\\repo\\a", "/repo/a", "C:repo", "\\\\?\\C:\\repo", "\\\\localhost\\c$\\repo", "C:\\repo.\\a", "C:\\REPO~1"),
        *("C:\\repo\\.. \\x", "C:\\repo\\NUL", "C:\\repo\\com1.txt"),
    ],
}


@pytest.mark.parametrize(("path", "answer"), table(ON_WINDOWS))
def test_a_folder_with_a_drive_is_read_as_on_windows(path, answer):
    assert holds(r'pathInside(args.path, "C:\\Repo")', path=path) is answer


def test_the_root_and_a_folder_in_the_other_normal_form():
    assert holds('pathInside(args.path, "/")', path="/a") is True
    assert holds('pathInside(args.path, "/b\u00e4r")', path="/b\u00e4r/a") is True
    assert holds('pathInside(args.path, "/b\u00e4r")', path="/ba\u0308r/a") is ERROR


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("https://docs.example.com", ("https", "docs.example.com", "443", "/", "")),
        ("HTTP://Docs.Example.COM.:80/A/b?Q=%2e#f", ("http", "docs.example.com", "80", "/A/b", "Q=%2e")),
        ("https://docs.example.com.other.test:08443/", ("https", "docs.example.com.other.test", "8443", "/", "")),
        ("https://a.test/docs/../../admin/./x/..", ("https", "a.test", "443", "/admin/", "")),
        ("https://a.test/%61dmin/K\u00f6ln/%c3%b6%20", ("https", "a.test", "443", "/admin/K%C3%B6ln/%C3%B6%20", "")),
        ("https://a.test/@me//x?to=a@b.test", ("https", "a.test", "443", "/@me//x", "to=a@b.test")),
        ("https://xn--bcher-kva.example/", ("https", "xn--bcher-kva.example", "443", "/", "")),
        ("http://192.0.2.1:8080", ("http", "192.0.2.1", "8080", "/", "")),
        ("http://[2001:DB8:0::1]/", ("http", "2001:db8::1", "80", "/", "")),
        ("s3://bucket/key", ("s3", "bucket", "", "/key", "")),
        ("file:///repo/a", ("file", "", "", "/repo/a", "")),
    ],
)
def test_the_parts_of_a_url(text, parts):
    expected = dict(zip(("scheme", "host", "port", "path", "query"), parts, strict=True))
    assert holds("url(args.url) == args.parts", url=text, parts=expected) is True


@pytest.mark.parametrize(
    "text",
    [
        *("", "a.test/x", "//a.test", "https:a.test", "https:/a.test", "https:///a.test", "mailto:a@b.test"),
        *("https://a.test@b.test/", "https://a.test:x@b.test/", "https://a.test\\@b.test/", "https://a.test#@b.test"),
        *(" https://a.test", "https://a.test/a b", "https://a.\ttest/", "https://a.test/\n", "https://a.test/\u202e"),
        *("https://b\u00fccher.example", "https://a\u3002test", "https://\u212a.test", "https://a%2etest"),
        *("https://a..test", "https://a.test../", "https://a.test:0", "https://a.test:65536", "https://a.test:+1"),
        *("http://192.513", "http://0xc0.0.2.1", "http://0XC0000201", "http://3221225985", "http://192.0.02.1"),
        *("http://192.0.2.1./", "http://[::ffff:c000:201]", "http://[2001:db8::1%25a]", "http://[a.test]"),
        *("https://a.test/%2e%2e/x", "https://a.test/a%2Fb", "https://a.test/a%5cb", "https://a.test/%252e"),
        *("https://a.test/%25%32%65", "https://a.test/%%32e", "https://a.test/a%00", "https://a.test/a/..;/x"),
        *("https://a.test/a//../x", "file://host/x", "file:////host/x", "file:///C:/../x", "file:///C|/x"),
        pytest.param("https://a.test/" + "a" * 8192, id="too long"),
        *(None, 5),
    ],
)
def test_a_url_that_clients_read_differently_is_an_error(text):
    assert holds('url(args.url).host != ""', url=text) is ERROR


@pytest.mark.parametrize(
    ("value", "found"),
    [
        ("Ann@Example.COM", ["ann@example.com"]),
        (" a@b.test,c@d.test ; o'neil+x@d.test, ", ["a@b.test", "c@d.test", "o'neil+x@d.test"]),
        ('"Doe, Jo (Sales)" <jo@b.test>, J\u00f6rg A. Ek <ek@b.test>', ["jo@b.test", "ek@b.test"]),
        ('"A@b.test" <a@b.test>', ["a@b.test"]),
        (["<a@b.test>", "c@d.test, e@f.test", ""], ["a@b.test", "c@d.test", "e@f.test"]),
        *((empty, []) for empty in (None, "", [])),
    ],
)
def test_the_addresses_in_a_list(value, found):
    assert holds("addresses(args.to) == args.found", to=value, found=found) is True


@pytest.mark.parametrize(
    "value",
    [
        *('"a@example.com" <b@other.test>', "a@example.com <b@other.test>", '"b@other.test, " <a@example.com>'),
        *("a@example.com@other.test", "b@other.test a@example.com", "<b@other.test> a@example.com", "<a@example.com"),
        *("a@example.com\r\nBcc: b@other.test", "a@example.com\n", "a@example.com\u2028", "a@example.com\0"),
        *("team: a@example.com;", "nobody:;", "a@example.com (Ann)", "b@other.test(@example.com"),
        *("<@other.test:a@example.com>", "b%other.test@example.com", "other.test!b@example.com"),
        *('"b@other.test"@example.com', "=?utf-8?q?b=40other.test?=@example.com", "=?utf-8?q?b?= <a@example.com>"),
        *('"a\\" <b@other.test>" <a@example.com>', "b\uff20other.test <a@example.com>", "Doe, Jo <jo@example.com>"),
        *("a@[192.0.2.1]", "a@192.0.2.1", "a@host", "a@example.com.", "a@ex\u00e4mple.com", "\u212a@example.com"),
        *("-x@example.com", "|x@example.com", "a..b@example.com", "@example.com", "ann", " ", ",", "<>"),
        *(5, True, {"address": "a@example.com"}, [None], [["a@example.com"]], ["a@example.com", 5]),
        pytest.param("a@example.com," * 2400, id="long text"),
        pytest.param(["a@example.com"] * 2600, id="long list"),
    ],
    ids=ascii,
)
def test_recipients_that_libraries_read_differently_are_an_error(value):
    assert holds("size(addresses(args.to)) >= 0", to=value) is ERROR


@pytest.mark.parametrize(
    ("call", "long"),
    [
        ('pathInside(item, "/repo", args.long)', "/repo/" + "a" * 4000),
        ('pathInside(item, "/repo", args.long)', "a" * 2**22),
        ('url(args.long).host == "a.test"', "a" * 2**22),
        ("addresses(args.long) == []", [""] * 30_000),
        ("addresses(args.long) == []", [["a" * 2**22]]),
    ],
    ids=range(5),
)
def test_a_macro_stops_when_the_functions_have_read_too_much(monkeypatch, call, long):
    costs, cost = [], functions._cost
    monkeypatch.setattr(functions, "_cost", lambda value: costs.append(value == long) or cost(value))
    assert holds(f"args.items.all(item, {call}) || true", items=["a"] * 5000, long=long) is ERROR
    assert 0 < sum(costs) < 100
    assert holds('args.items.all(item, pathInside(item, "/repo", "/repo"))', items=["src/a.py"] * 5000) is True


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ('url(args.url).hots == "a"', "a URL has no part named hots; did you mean host?"),
        ('args.urls.map(u, url(u)).all(u, u["hostname"] == "a")', "no part named hostname"),
        ("url(args.url).port == 443", "no matching overload"),
        ('addresses(args.to).endsWith("@example.com")', "no matching overload"),
        ('pathInside(args.path, "repo")', 'the folder "repo": the path is not absolute; write a full path'),
        ('pathInside(args.path, "/repo", "~")', 'the folder "~"'),
        ("pathInside(args.path, 1)", "the functions are pathInside(path, folder), "),
        (
            'inFolder(args.path, "/repo")',
            "pathInside(path, folder, base), url(text), addresses(value), isPublicUrl(value)",
        ),
    ],
)
def test_a_mistake_is_found_at_load(when, said):
    with pytest.raises(ConfigError, match=r"^policy.yaml:2: ") as caught:
        policy(when)
    assert said in str(caught.value)


# These are only judged as text. Nothing is sent to any of them.
PUBLIC_URLS = {
    True: [
        *("https://example.com", "HTTP://Docs.Example.com.:8080/a?b=c#d", "https://localhost.example.com/", []),
        *("https://example.com/group%2Fproject", "https://example.com/@ann", "https://example.com/Köln"),
        *("http://93.184.216.34/", "http://172.32.0.1/", "http://[2606:2800:220:1::1]/", ["https://example.com/"]),
    ],
    False: [
        *(f"http://{host}/" for host in ("localhost", "LOCALHOST.", "app.localhost", "printer.local", "db.internal")),
        *(f"http://{host}/" for host in ("wiki", "wiki.", "router.home.arpa", "localhost.localdomain", "shop.test")),
        *(f"http://{host}/" for host in ("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.0.0.1", "172.31.0.1", "224.0.0.1")),
        *(f"http://{host}/" for host in ("192.168.0.1", "169.254.1.1", "100.64.0.1", "255.255.255.255", "0")),
        *(f"http://{host}/" for host in ("127.1", "2130706433", "0x7f000001", "0X7F.0.0.0X1", "0177.0.0.1")),
        *(f"http://{host}/" for host in ("127.0.0.1.", "127.0.0.%31", "127\u30020\u30020\u30021", "\u24dbocalhost")),
        *(f"http://[{host}]/" for host in ("::1", "::", "0:0:0:0:0:0:0:1", "fe80::1", "fe80::1%25eth0", "fd00::1")),
        *(f"http://[{host}]/" for host in ("::ffff:127.0.0.1", "::ffff:7f00:1", "::7f00:1", "64:ff9b::7f00:1")),
        *("http://[2002:7f00:1::]/", "http://[2001::1]/", "http://[ff02::1]/", "http://example.com:0/"),
        *("http://example.com@127.0.0.1/", "http://example.com\\@127.0.0.1/", "http://example.com#@127.0.0.1/"),
        *("file:///srv/a", "ftp://example.com/", "data:,a", "example.com", "//example.com", "http:///example.com", ""),
        *(" https://example.com/", "https://example.com/ http://wiki/", "https://example.com/\nhttp://wiki/"),
        *("https://example.com/" + "a" * 9000, ["https://example.com/", "http://wiki/"], None, 5, 1.5, True, {"a": 1}),
    ],
}
AUTORUN_PATHS = {
    True: [
        *("/repo/.git/hooks/pre-commit", "/repo/.git/config", "/repo/.git", ".git/config", "~/.bashrc", ".zshrc"),
        *("/repo/.GIT/config", "/repo/src/../.git//hooks/./x", "/repo/%2egit/config", "C:\\repo\\.git.\\config"),
        *("file:///repo/.git/config", "/repo/.g\u200cit/config", "C:/Users/a/.bashrc::$DATA", "/repo/.vscode"),
        *("/repo/.mcp.json", "/repo/.claude/settings.json", "/home/a/.config/fish/config.fish", "/repo/.github"),
        *("/Users/a/Library/Application Support/Code/User/settings.json", "/repo/.github/workflows/ci.yml"),
        *(["/repo/a", "/repo/.envrc"], {".git/config": "text"}),
    ],
    False: [
        *("/repo/src/a.py", "/repo/.gitignore", "/repo/.github/CODEOWNERS", "/repo/docs/profile.md", "/srv/a.git/x"),
        *("/repo/.git/../a", "/repo/config/app.yml", "", None, 5, [], {"a": ".bashrc"}),
    ],
}


@pytest.mark.parametrize(("value", "answer"), table(PUBLIC_URLS))
def test_a_url_is_public_only_if_its_text_shows_it(value, answer):
    assert holds("isPublicUrl(args.url)", url=value) is answer


@pytest.mark.parametrize(("value", "answer"), table(AUTORUN_PATHS))
def test_a_file_that_runs_by_itself_is_found_in_any_spelling(value, answer):
    assert holds("isAutorunPath(args.path)", path=value) is answer


def test_the_names_of_the_functions_are_still_free_for_variables_and_arguments():
    assert holds("args.addresses.all(url, url.hots == args.url.x)", addresses=[{"hots": 1}], url={"x": 1}) is True


def test_the_library_is_loaded_only_for_a_condition():
    code = "import sys, mcpfw.policy.lint, mcpfw.policy.load; sys.exit('cel_expr_python' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
