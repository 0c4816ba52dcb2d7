"""English words in the names and descriptions of tools, by what they say of a tool's effect."""

import re

from mcpfw.policy.patterns import snake_case

# Enough for any real name or opening sentence. The rest is cut off, so that a huge one costs nothing.
MAX_TEXT_LENGTH = 2000


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def words_of(name: str) -> list[str]:
    """`API-get-user` and `apiGetUser` as `["api", "get", "user"]`."""
    return re.findall("[^_]+", snake_case(name[:MAX_TEXT_LENGTH]))


# Never nouns, so they count wherever they stand: `slack_get_users`, `pods_get`.
READING_VERBS = word_set("get describe retrieve find lookup inspect explain enumerate")

# Also the object of another verb: `slack_list_channels` reads, but `wipe_search_index` and `mark_read` do not.
READING_VERBS_OR_NOUNS = word_set("list search read view show count ls grep")

# Usually reads, but not always: `check_out`, `resolve_incident`, `query_database`. They need the server's word too.
WEAK_READING_VERBS = word_set(
    """
    analyse analyze browse calculate check compare compute diagnose discover estimate explore fetch geocode look peek
    preview query recall recommend rerank research scan suggest summarise summarize trace validate wait
    """
)

# A name that ends in one of these asks for a report: `git_status`, `directory_tree`.
REPORTS = word_set(
    """
    activity analytics blame changelog details diff diffs docs documentation events exists guide health help hierarchy
    history indexes info information insights instructions log logs messages metadata metrics outline overview ping
    reference requests schema schemas size statistics stats status structure summary top tree usage version versions
    whoami
    """
)

# What a report may be about. None is a verb, so a name made of these and a report has no word left to change things.
SUBJECTS = word_set(
    """
    account api cluster collection container database db dir directory disk file filesystem folder fs git hg job node
    pod project repo repository server session staged svn system table tool unstaged user working workspace
    """
)

# With no more words, a command of this name may list these or make one: `git_branch`.
LISTED_OR_MADE = word_set("branch branches remote remotes tag tags worktree worktrees")

# To open one of these is to read it. To open an issue, a port or a page is not.
STORED_ITEMS = word_set("entities entity node nodes")

CHANGING_VERBS = word_set(
    """
    abort accept ack acknowledge activate add adjust allocate allow alter amend annotate append apply approve assign
    associate attach authenticate authorize ban bind bump burn buy cancel cherry choose clean cleanup clear clone
    close compact compile complete compress configure confirm connect consume convert copy cordon create crop
    deactivate decline decrement dedupe deduplicate del delete demote deny deprecate dequeue deregister destroy detach
    disable discard disconnect dismiss drag drain drop duplicate edit eject emit enable enqueue enroll erase escalate
    evict execute expire fill finalize finish fix flush follow forget generate grant hide hover increment ingest init
    initialize initiate insert install invalidate invoke join kick kill launch login logout make manage mark migrate
    mint mkdir modify move mutate mute mv new notify nuke nullify obliterate overwrite pause pay persist pop populate
    prepare prepend promote provision prune publish purge put raise react reassign rebase reboot rebuild recreate
    redact redeem redeploy redo refresh regenerate register reindex reject relabel reload remember remove rename renew
    reopen reorder repair replace rerun resend reserve reset resize respond restart restore resume retire retry revert
    revoke rewrite rm roll rollback rotate save scrub sell send set shred shuffle shutdown snooze sort squash start
    stop strip submit subscribe suspend swap terminate tick toggle touch trash trim truncate unarchive unassign
    unblock uncheck undo unfollow uninstall unlink unlock unpin unpublish unset unstar unsubscribe update upload
    upsert use vacuum void wake wipe withdraw write zap
    """
)

# Nouns after a reading verb, and verbs anywhere else: `get_commit` reads, but `git_commit` does not.
CHANGING_VERBS_OR_NOUNS = word_set(
    """
    archive backup block book branch build call capture change charge checkout claim click commit deploy deposit
    dispatch download draft dump empty export flag fork format forward import index invite leave like link load lock
    log merge mount open order patch pin place post press pull purchase push record refund release replay reply report
    request resolve run scale schedule seed select setup share sign stage star stash store switch sync tag test track
    trade train transfer transition trigger tweet type upgrade vote watch
    """
)

# As above, but nouns far more often, so they may also stand before the verb: `issue_read`, `label_list`.
MOSTLY_NOUNS = word_set("alert comment email issue label mail message note review")

# Pairs that are one noun, though a word in them is a verb.
COMPOUND_NOUNS = frozenset({("pull", "request"), ("merge", "request"), ("change", "request"), ("check", "run")})

# Pairs that are one changing verb, though neither word alone is one.
COMPOUND_VERBS = frozenset({("check", "in"), ("check", "off"), ("check", "out"), ("git", "fetch"), ("as", "read")})

# In `flip_list_items` and `rank_search_results`, "list" and "search" are nouns.
PARTS = word_set("contents elements entries filters indexes indices items members results rows settings terms values")

# What follows one of these may be a second action: `get_and_delete`.
CONJUNCTIONS = word_set("and or plus then")

# The caller supplies a program or a statement, which can do whatever its language can.
CODE_WORDS = word_set("cypher eval evaluate execute graphql javascript js script sql")

# The tool goes to an address that the caller chooses, so a call can carry data out.
URL_WORDS = word_set("href uri uris url urls")
VISITING_VERBS = word_set("crawl curl navigate scrape visit wget")

PATH_WORDS = word_set(
    "cwd dir directories directory dirs filename filenames filepath filepaths folder folders path pathname paths"
)
