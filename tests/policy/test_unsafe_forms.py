import pytest

from mcpfw.policy.conditions import Condition
from mcpfw.policy.unsafe_forms import unsafe_forms

IN_COMPANY = 'addresses(args.to).all(a, a.endsWith("@example.com"))'
DOCS = 'url(args.url).scheme == "https" && url(args.url).host == "docs.example.com"'
HOST = 'url(args.url).host == "example.com" || url(args.url).host.endsWith(".example.com")'


@pytest.mark.parametrize(
    ("when", "replacement"),
    [
        ('args.path.startsWith("/repo/")', 'pathInside(args.path, "/repo")'),
        ("! args . target\n . startsWith ( '/repo' )", 'pathInside(args . target, "/repo")'),
        ("args['path'].startsWith(r'''/repo/''')", "pathInside(args['path'], \"/repo\")"),
        ('args.path // where\n.startsWith("\\x2frepo")', 'pathInside(args.path, "/repo")'),
        ('args.path.lowerAscii().startsWith("c:\\\\repo\\\\")', 'pathInside(args.path.lowerAscii(), "c:\\\\repo")'),
        ('args.paths.all(p, p.startsWith("/repo/"))', 'pathInside(p, "/repo")'),
        ('args.paths.all(url, url.startsWith("/repo/"))', 'pathInside(url, "/repo")'),
        ('args.edits.exists(e, e.files.all(f, f.startsWith("/repo/")))', 'pathInside(f, "/repo")'),
        ('[args.source, args.destination].all(p, p.startsWith("/repo/"))', 'pathInside(p, "/repo")'),
        ('string(args.paths[0]).contains("/private/")', 'pathInside(string(args.paths[0]), "/private")'),
        ('args.path.matches("^/repo/.*")', 'pathInside(args.path, "/repo")'),
        ('args.path.matches("^/repo/[a-z./]+$")', 'pathInside(args.path, "/repo")'),
        ('args.uri.startsWith("file:///repo/")', 'pathInside(url(args.uri).path, "/repo")'),
        ('args.url.startsWith("https://docs.example.com")', DOCS),
        ('args.url.matches(r"^https://docs\\.example\\.com")', DOCS),
        ('args.url.startsWith("https://docs.example.com/a/")', f'{DOCS} && url(args.url).path.startsWith("/a/")'),
        ('args.url.startsWith("https://docs.example.com:8443")', f'{DOCS} && url(args.url).port == "8443"'),
        ('args.url.contains("example.fr")', 'url(args.url).host == "example.fr"'),
        ('args.target.endsWith(".example.com")', 'url(args.target).host.endsWith(".example.com")'),
        ('args.host.endsWith("example.com")', 'url("https://" + args.host).host == "example.com"'),
        ('url(args.url).host.endsWith("example.com")', HOST),
        ('url(args.url).host.startsWith("example.com")', HOST),
        ('url(args.url).host.contains(".example.com")', HOST),
        ('url(args.url).host.matches("example[.]com$")', HOST),
        ('args.urls.map(u, url(u).host).all(h, h.endsWith("a.test"))', 'h == "a.test" || h.endsWith(".a.test")'),
        ('!args.to.endsWith("@example.com")', IN_COMPANY),
        ('args.to.endsWith("example.com")', IN_COMPANY),
        ('args.to.matches("(?i).*@example\\\\.com$")', IN_COMPANY),
        ('args.to.matches("^.+@example[.]com$")', IN_COMPANY),
        ('args.to.all(r, r.contains("ann@example.com"))', 'addresses(r).all(a, a == "ann@example.com")'),
        ('addresses(args.to).all(a, a.endsWith("example.com"))', 'a.endsWith("@example.com")'),
        ('addresses(args.to).all(a, a.contains("@example.com"))', 'a.endsWith("@example.com")'),
    ],
)
def test_an_unsafe_form_gets_a_replacement_that_is_safe(when, replacement):
    Condition(when)
    (warning,) = unsafe_forms(when)
    assert warning.endswith(f"; use {replacement}")
    assert not list(unsafe_forms(replacement))


@pytest.mark.parametrize(
    ("when", "function"),
    [
        ('args.filePath.startsWith("src/")', "pathInside(args.filePath, FOLDER, BASE)"),
        ('args.path.startsWith("~/notes")', "pathInside("),
        ('args.repo_path.endsWith("/project")', "pathInside("),
        ('args.query.startsWith("https://a.test/\\?")', "url(args.query).host"),
        ('args.url.contains("/docs/")', "url(args.url).path"),
        ('args.url.matches("^https?://docs.example.com")', "url(args.url).host"),
        ('args.url.matches("^https://[a-z]+[.]example[.]com")', "url(args.url).host"),
        ('args.url.matches("^https://(www[.])?example[.]com")', "url(args.url).host"),
    ],
)
def test_a_warning_names_the_function(when, function):
    (warning,) = unsafe_forms(when)
    assert function in warning


@pytest.mark.parametrize(
    "when",
    [
        'args.branch.startsWith("feature/") || args.ref.endsWith("/main") || args.head.startsWith("refs/heads/")',
        'tool.startsWith("read_") || method.startsWith("resources/") || caller.name.endsWith("@example.com")',
        'caller.groups.exists(g, g.startsWith("/staff/"))',
        'args.path.endsWith(".md") || args.name.endsWith(".tar.gz") || args.path.endsWith("/package.json")',
        'args.path.startsWith("/") || args.path.contains("..") || args.path.endsWith("/") || args.to.contains("@")',
        'args.url.startsWith("https://") || args.url.endsWith("index.html") || args.uri.endsWith(".draft")',
        'args.body.contains("https://example.com") || args.text.startsWith("/help") || args.type.startsWith("image/")',
        'url(args.url).path.startsWith("/docs/") && url(args.url).query.contains("a@example.com")',
        'url(args.url).host.endsWith(".example.com") || url(args.url).host.matches(r"(^|\\.)example\\.com$")',
        'url(args.url).host.matches("^([a-z]+[.])*example[.]com$") || url(args.url).host.matches("^(a|b)[.]test$")',
        IN_COMPANY,
        '(args.cc != null ? addresses(args.cc) : []).all(a, a.endsWith("@example.com") || a.endsWith(".example.com"))',
        'args.to.all(a, addresses(a).all(a, a.endsWith("@example.com")))',
        'args.to.matches("^[a-z0-9._-]+@example[.]com$") || args.path.matches("^/repo/[a-z_]+[.]md$")',
        'args.path.startsWith(args.root) // args.path.startsWith("/repo/")',
        """args.a == 'args.path.startsWith("/repo/")' || args.a == '''it's args.to.endsWith("@example.com")'''""",
        'args.a == "\\").startsWith(\\"/repo/\\")" || {"a": 1.5e3}.all(k, k.startsWith("/repo/"))',
    ],
)
def test_safe_and_unrelated_forms_get_no_warning(when):
    Condition(when)
    assert list(unsafe_forms(when)) == []
