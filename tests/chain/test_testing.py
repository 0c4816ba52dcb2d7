"""`mcpfw.testing` holds a filter to what the daemon would."""

import pytest

from mcpfw.chain.stage import BadVerdict
from mcpfw.plugin import Caller, Flag, Pass, RequestFilter, RequireApproval, ResponseFilter, Rewrite
from mcpfw.testing import call, reply, request, run, run_async


def filter_of(act, style="plain"):
    def plain(self, *views):
        return act(views[-1])

    async def waiting(self, *views):
        return act(views[-1])

    class Mine(RequestFilter, ResponseFilter):
        blocking = style == "blocking"
        on_request = on_response = waiting if style == "async" else plain

    return Mine


@pytest.mark.parametrize("style", ["plain", "async", "blocking"])
@pytest.mark.parametrize("views", [[call("search")], [call("search"), reply("found")]])
def test_a_verdict_or_a_failure_reaches_the_test(style, views):
    assert run(filter_of(lambda view: Pass("fine"), style), *views) == Pass("fine")
    for act, error in [
        (lambda view: 1 / 0, ZeroDivisionError),
        (lambda view: view.message.clear(), TypeError),
        (lambda view: None, BadVerdict),
        (lambda view: Flag(["undeclared"]), BadVerdict),
        (lambda view: Rewrite({**view.message, "id": 2}), BadVerdict),
    ]:
        with pytest.raises(error):
            run(filter_of(act, style), *views)


async def test_options_and_sides_are_checked():
    kind = filter_of(lambda view: RequireApproval("mine"))
    assert await run_async(kind, call("search")) == RequireApproval("mine")
    with pytest.raises(BadVerdict, match="only a request filter"):
        await run_async(kind, call("search"), reply())
    with pytest.raises(ValueError, match="options"):
        await run_async(kind, call("search"), options={"colour": "red"})
    with pytest.raises(TypeError, match="a call and a reply"):
        await run_async(ResponseFilter, call("search"))


def test_what_is_built():
    built = call("search", {"query": "x"}, caller=Caller("build-bot", ("ci",)))
    assert (built.tool, built.arguments, built.caller.groups) == ("search", {"query": "x"}, ("ci",))
    assert built.is_modern and built.headers["mcp-name"] == "search"
    assert request("resources/read", {"uri": "note://a"}).target == "note://a"
    replies = [reply("x"), reply(error={"code": 1, "message": "x"}), reply(method="ping", id=7), reply(method="note")]
    assert [each.kind for each in replies] == ["result", "error", "request", "notification"]
