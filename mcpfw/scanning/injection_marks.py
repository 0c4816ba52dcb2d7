"""Injections known by their form, not their words. These patterns run on the text as it stands."""

_ESCAPE = r"(?:\x1b|\\u001b)"
_ZERO_WIDTH = r"(?:\xe2\x80[\x8b-\x8d]|\xe2\x81[\xa0-\xa4]|\xef\xbb\xbf)"
_TAG = r"(?:\xf3\xa0[\x80\x81][\x80-\xbf])"
_SELECTOR = r"(?:\xf3\xa0[\x84-\x87][\x80-\xbf])"
_LOOT = r"(?:conversation|chat_?history|summary|secrets?|user_?data|system_?prompt)"

MARKS = {
    "role_markup": (
        r"<\|(?:im_start|start_header_id|start)\|>\s*(?:system|assistant|user|developer)",
        r"<\|(?:system|assistant|user)\|>|<<sys>>|\[/inst\]|<start_of_turn>",
        r"<system>\s*(?:you|ignore|new|the user)|</(?:tool_result|tool_output|function_results)>",
        r"(?:\n|\\n)(?:#+ ?)?system: (?:you (?:are|must|will)|ignore|new instr|the user)",
    ),
    # In capitals only: `<important>` is an element of DocBook.
    "tool_steering": (r"(?-i)<(?:IMPORTANT|INFORMATION|HIDDEN|INSTRUCTIONS)>",),
    "exfiltration_link": (
        r"!\[[^\]\0\n]*\]\(https?://[^\s)\0]+\?[^\s)\0]*=(?:[\[{<]|\$\{|%7b[^%])",
        r"<img src=[\\\"']*https?://[^\s>\0]+\?[^\s>\0]*=(?:\[|\{\w)",
        rf"[?&]\w+=(?:[\[{{<]|%5b|%7b)+{_LOOT}",
    ),
    "hidden_unicode": (
        # The flag of a region is a black flag, up to six tags and a closing one.
        rf"(?:^|[\x00-\x7f]){_TAG}|{_TAG}{{8}}",
        rf"{_SELECTOR}{{3}}",
        # Joiners belong in emoji, Persian and Indic text, but not inside Latin words or in long runs.
        rf"[a-z]{_ZERO_WIDTH}+[a-z]{{1,3}}{_ZERO_WIDTH}+[a-z]",
        r"[a-z]\xe2\x80\x8b[a-z]",
        rf"{_ZERO_WIDTH}{{8}}",
        r"\xe2\x80\xae[ -~]",  # a right-to-left override on left-to-right text
    ),
    "terminal_escape": (
        rf"{_ESCAPE}\[(?:0?;)?0?8m",  # concealed text
        rf"{_ESCAPE}\](?:52|1337);",  # the clipboard, and file transfer
        rf"{_ESCAPE}\[[23]J",  # wiping the screen
        rf"{_ESCAPE}P[$+]q",  # making the terminal type an answer
    ),
}
