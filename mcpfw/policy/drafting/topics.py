"""What a tool deals with: local files, the public web, or a service in which other people write."""

from typing import Any

from mcpfw.policy.drafting import words
from mcpfw.policy.drafting.claims import admits_to_reaching_out, first_sentence
from mcpfw.policy.drafting.powers import Argument, arguments_in, fetches_url, runs_code, runs_program
from mcpfw.policy.drafting.words import word_set, words_of

_WEB = word_set(
    """
    arxiv bing brave context7 crawl ddg duckduckgo exa firecrawl internet jina kagi news perplexity reddit rss scrape
    searxng serp serper tavily web webpage website wikipedia youtube
    """
)
# With any other word in its name, a tool may also read an account's own data: `list_web_apps`.
_ABOUT_PAGES = word_set(
    """
    7 article as browse content context extract fetch from get google html http image json local markdown md page raw
    read readable retrieve search text txt uri url video
    """
)
_BROWSERS = word_set("browser chrome devtools playwright puppeteer selenium")
_SHARED_SERVICES = word_set(
    """
    bitbucket confluence discord email gdrive github gitlab gmail imap inbox intercom jira mail mailbox notion outlook
    sentry sharepoint slack sms telegram trello whatsapp zendesk
    """
)
# These have other meanings too, so in a description they do not count: "the commit message".
_SHARED_ITEMS = word_set(
    """
    calendar channel chat comment conversation discussion dm drive event feed feedback issue linear meeting mention
    message notification post pr reply review teams thread ticket tracker tweet wiki
    """
)
_REQUESTS_FOR_REVIEW = ({"pull", "request"}, {"merge", "request"})

_FILES = word_set("dir directory editor file filename filepath filesystem folder fs mkdir")
_PLACES_OF_A_MOVE = word_set("dest destination dst from source src target to")
_OTHER_MACHINES = word_set(
    """
    aws azure blob box bucket cloud container deploy download dropbox ftp gcs host nextcloud onedrive pod publish push
    remote s3 send sftp share site sync upload webdav
    """
)
_REMOTE_ARGUMENTS = word_set("bucket host hostname id namespace owner remote server")
_LOCAL_GIT = word_set(
    """
    add blame branch checkout cherry clean commit create delete diff git init list log merge pick rebase reset restore
    revert show staged stash status switch tag unstaged
    """
)
_NOTES = word_set("entities graph nodes observations relations")


def _with_singulars(name: list[str]) -> set[str]:
    return {form for word in name for form in (word, word.removesuffix("s"), word.replace("ies", "y"))}


def is_public_web(tool: dict[str, Any], server: str, *, retrieves: bool) -> bool:
    """It searches or reads the web, and nothing else. This takes a mark away, so a description does not count."""
    name, context = words_of(tool["name"]), set(words_of(server))
    if (_SHARED_SERVICES | _SHARED_ITEMS | _BROWSERS) & context:
        return False
    if not name or any((_WEB | _ABOUT_PAGES).isdisjoint((word, word.removesuffix("s"))) for word in name):
        return False
    return retrieves or not _WEB.isdisjoint(name) or (name == ["search"] and not _WEB.isdisjoint(context))


def outside_text(tool: dict[str, Any], server: str) -> str | None:
    """Why its replies may hold an outsider's text, if they may."""
    named, said = _with_singulars(words_of(f"{server} {tool['name']}")), _with_singulars(first_sentence(tool))
    if runs_program(tool):
        return "what it runs can bring in any text"
    if fetches_url(tool) or (_WEB | _BROWSERS) & (named | said):
        return "anyone can write a web page"
    is_on_a_forge = {"owner", "repo"} <= {argument.name[-1] for argument in arguments_in(tool)}
    is_review = any(pair <= named for pair in _REQUESTS_FOR_REVIEW)
    if is_on_a_forge or is_review or _SHARED_ITEMS & named or _SHARED_SERVICES & (named | said):
        return "other people write mail, chat, issues and shared pages"
    return "the server says that it reaches the outside world" if admits_to_reaching_out(tool) else None


def stays_local(tool: dict[str, Any], server: str) -> bool:
    """Its name shows that it works on this machine's files, and nothing in its definition says otherwise."""
    name, arguments = _with_singulars(words_of(tool["name"])), list(arguments_in(tool))
    about = name | _with_singulars(words_of(server) + first_sentence(tool))
    if runs_code(tool) or _OTHER_MACHINES & about or outside_text(tool, server):
        return False
    if any(argument.name[-1] in _REMOTE_ARGUMENTS for argument in arguments if not argument.nested):
        return False
    if "git" in name:
        return len(name) > 1 and _LOCAL_GIT.issuperset(words_of(tool["name"]))
    if _NOTES & name and {"knowledge", "graph"} <= about:
        return True
    paths = path_arguments(tool)
    is_only_a_verb = words.CHANGING_VERBS.issuperset(words_of(tool["name"]))
    return bool(paths) and (is_only_a_verb or any(_FILES & set(named) for named in (name, *(p.name for p in paths))))


def path_arguments(tool: dict[str, Any]) -> list[Argument]:
    """Those that may name a file which the tool writes."""
    name = _with_singulars(words_of(tool["name"]))
    if "git" in name and "add" in name:  # it names files, but only to stage them
        return []
    moves_files = bool(_FILES & name) or name <= words.CHANGING_VERBS
    return [argument for argument in arguments_in(tool) if _is_path(argument, moves_files)]


def _is_path(argument: Argument, moves_files: bool) -> bool:
    last = argument.name[-1]
    if argument.name == ["repo", "path"]:
        return False
    if last in ("files", "paths") and any("additionalProperties" in schema for schema in argument.schemas):
        return not any("properties" in schema for schema in argument.schemas)  # a map from paths to contents
    is_named = last in words.PATH_WORDS or last in ("file", "files") or argument.name[-2:] == ["file", "name"]
    return argument.may_be_string and (is_named or (moves_files and (last in _PLACES_OF_A_MOVE or last == "name")))
