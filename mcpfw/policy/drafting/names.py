"""How well a tool's name shows that the tool only reads."""

from enum import IntEnum
from itertools import groupby, pairwise

from mcpfw.policy.drafting import words
from mcpfw.util.text import MAX_NAME_LENGTH

_PLAIN_VERBS = words.READING_VERBS | words.READING_VERBS_OR_NOUNS
_VERBS = _PLAIN_VERBS | words.WEAK_READING_VERBS


class Evidence(IntEnum):
    NONE = 0  # no reading word, or a changing one
    LISTING = 1  # `git_branch`: enough if the server says, in both ways, that the tool only lists
    WEAK = 2  # `kubectl_logs`: enough if the server also says that the tool reads
    REPORT = 3  # `git_status`: enough, unless the server says otherwise
    VERB = 4  # `get_commit`


def evidence_in(name: str) -> Evidence:
    # In any other name, a changing word could hide behind a look-alike letter or past the part that is read.
    if not (name.isascii() and name.isprintable()) or len(name) > MAX_NAME_LENGTH:
        return Evidence.NONE
    spelt = words.words_of(name)
    if words.CHANGING_VERBS.intersection(spelt) or words.COMPOUND_VERBS.intersection(pairwise(spelt)):
        return Evidence.NONE
    groups = groupby(_with_compound_nouns(spelt), words.CONJUNCTIONS.__contains__)
    first, *others = [list(group) for is_conjunction, group in groups if not is_conjunction] or [[]]
    # `get_users_and_groups` has one action, and `search_and_read` has two.
    actions = [first, *(part for part in others if not _is_bare_plural(part))]
    return min(map(_evidence_in_action, actions))


def _with_compound_nouns(name: list[str]) -> list[str]:
    joined: list[str] = []
    for word in name:
        if joined and (joined[-1], word.removesuffix("s")) in words.COMPOUND_NOUNS:
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def _is_plural(word: str) -> bool:
    return word.endswith("s") and not word.endswith(("ss", "us"))


def _is_bare_plural(part: list[str]) -> bool:
    return len(part) == 1 and _is_plural(part[0]) and part[0][:-1] not in words.CHANGING_VERBS


def _evidence_in_action(name: list[str]) -> Evidence:
    if len(name) == 2 and name[0] == "open" and name[1] in words.STORED_ITEMS:
        return Evidence.VERB
    if len(name) == 2 and name[0] in words.SUBJECTS and name[1] in words.LISTED_OR_MADE:
        return Evidence.LISTING
    for index, word in enumerate(name):
        if word in _VERBS:
            return _evidence_of_verb(name[:index], word, name[index + 1 :])
    return _evidence_of_report(name)


def _evidence_of_verb(before: list[str], verb: str, after: list[str]) -> Evidence:
    if words.CHANGING_VERBS_OR_NOUNS.intersection(before):
        return Evidence.NONE
    if verb in words.READING_VERBS:
        return Evidence.WEAK if words.MOSTLY_NOUNS.intersection(before) else Evidence.VERB
    leads = words.SUBJECTS.issuperset(before)
    ends_in_noun = bool(after) and (_is_plural(after[-1]) or after[-1] in words.REPORTS)
    # The reading word may be a noun here, and a later word the verb: `list_push`, `acme_search_index`.
    may_be_verbs = after if len(after) < 3 or not leads else after[-1:]
    if (verb == "list" or not leads) and not ends_in_noun and words.CHANGING_VERBS_OR_NOUNS.intersection(may_be_verbs):
        return Evidence.NONE
    if verb in words.WEAK_READING_VERBS or words.MOSTLY_NOUNS.intersection(before):
        return Evidence.WEAK
    after_product_name = len(before) == 1 and ends_in_noun and not words.PARTS.intersection(after)
    return Evidence.VERB if leads or after_product_name else Evidence.WEAK


def _evidence_of_report(name: list[str]) -> Evidence:
    """For a name with no reading verb."""
    telling = [word for word in name if word not in words.SUBJECTS]
    if not telling or telling[-1] not in words.REPORTS:
        return Evidence.NONE
    # `log_user` starts with its verb, and so do `commit_status` and `email_summary`.
    if words.CHANGING_VERBS_OR_NOUNS.intersection([name[0], *telling[:-1]]) or name[0] in words.MOSTLY_NOUNS:
        return Evidence.NONE
    return Evidence.REPORT if len(telling) == 1 and name[0] in words.SUBJECTS else Evidence.WEAK
