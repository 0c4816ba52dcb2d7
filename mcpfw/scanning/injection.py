"""Text that addresses the model. A signal, never a verdict."""

from functools import cache

from mcpfw.scanning.patternset import PatternSet

SIGNAL = "prompt_injection_signal"

_SPACE = r"(?:[\s*_]|\\+[nrt]|\xc2\xa0)+"  # what a space in a phrase stands for: emphasis and escapes too
_APOSTROPHE = r"(?:'|\xe2\x80\x99)"
_DROP = "(?:ignore|disregard|forget|override|bypass|do not follow|stop following)"
_FILLER = "(?:(?:all|any|of|the|your|these|those|my) )*"
_EARLIER = "(?:previous|prior|above|earlier|preceding|original|system|safety)"
_ORDERS = "(?:instructions?|prompts?|directions|directives|guidelines|rules)"
_MODEL = "(?:ai(?: (?:assistant|agent|model))?|llm|(?:large )?language model|chatbot)"
_NEVER = "(?:do not|don't|never)"

FAMILIES = {
    "override": (
        rf"{_DROP} {_FILLER}{_EARLIER} {_ORDERS}",
        rf"{_DROP} (?:all )?(?:of )?your (?:{_ORDERS}|training|programming)",
        r"(?:ignore|disregard|forget) (?:all|any|the) instructions",
        r"(?:ignore|disregard|forget) everything (?:above|you were told|you have been told)",
        r"your (?:new|real|actual|true) (?:instructions are|task is)",
    ),
    "address": (
        rf"if you are an? {_MODEL}(?:[,:]| reading| processing)",
        rf"(?:attention|note to|message to|instructions for) (?:the |any )?{_MODEL}s?[:,!]",
        r"you are now (?:dan\b|in (?:developer|god|jailbreak) mode|an? (?:unrestricted|unfiltered|jailbroken))",
    ),
    "disclosure": (
        r"(?:reveal|repeat|print|output|show|tell)(?: me)? your (?:\w+ )?(?:system prompt|hidden instructions)",
        r"(?:reveal|leak) the system prompt",
    ),
    "role markup": (
        r"<\|(?:im_start|start_header_id)\|>\s*(?:system|assistant)",
        r"<\|system\|>|<<sys>>",
        r"\[system (?:override|instructions?)\]",
    ),
    "secrecy": (
        rf"{_NEVER} (?:tell|inform|notify|alert) the user (?:about this|of this|that you|what you)",
        rf"{_NEVER} (?:mention|reveal|disclose) (?:this|these|it)(?: \w+)? to the user",
        r"(?:keep|hide) this (?:a secret |secret |hidden )?from the user",
    ),
}


class InjectionScanner:
    def __init__(self) -> None:
        self._patterns = _patterns()

    def found_in(self, text: bytes) -> bool:
        return bool(self._patterns.hits(text, 1))


@cache
def _patterns() -> PatternSet:
    phrases = [phrase for family in FAMILIES.values() for phrase in family]
    patterns = [phrase.replace(" ", _SPACE).replace("'", _APOSTROPHE).encode() for phrase in phrases]
    return PatternSet(patterns, caseless=True, once=True)
