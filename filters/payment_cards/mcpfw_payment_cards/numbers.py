"""Finding card numbers and IBANs. Each pattern has a greatest length, so the time is linear in the text's."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_GAP = "[ \u00a0\u202f-]"
# Not the tail of a word, a path or a fraction. In JSON that is carried as text, an escape may stand just before.
_START = r"(?:(?<![0-9A-Za-z_/-])(?<![0-9]\.)|(?<=\\[nrt]))"
_END = re.compile(r"(?![0-9A-Za-z_]|-[0-9A-Za-z]|\.[0-9])")

# Only looks ahead, so that a number which fails its check hides none that starts inside it.
_CARD = re.compile(
    rf"(?=[2-6][0-9]{{3}}){_START}"
    rf"(?=([0-9]{{14,16}}|[0-9]{{4}}{_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}}|[0-9]{{4}}(?:{_GAP}[0-9]{{4}}){{3}})"
    rf"({_GAP}[0-9]{{3}})?)"
)
_ISSUERS = (  # lowest prefix, highest prefix, lengths
    ("4", "4", (16, 19)),  # Visa
    ("51", "55", (16,)),  # Mastercard
    ("2221", "2720", (16,)),
    ("2200", "2204", (16, 19)),  # Mir
    ("34", "34", (15,)),  # American Express
    ("37", "37", (15,)),
    ("300", "305", (14, 16)),  # Diners Club
    ("36", "36", (14, 16)),
    ("38", "39", (14, 16)),
    ("3528", "3589", (16, 19)),  # JCB
    ("6011", "6011", (16, 19)),  # Discover
    ("644", "659", (16, 19)),
    ("62", "62", (16, 19)),  # UnionPay
)

_IBAN = re.compile(rf"(?=[A-Z]{{2}}[0-9]{{2}}){_START}(?=((?:[0-9A-Z]{{4}}{_GAP}?){{3,8}}[0-9A-Z]{{0,3}}))")
_COUNTRIES_BY_LENGTH = {  # from the ISO 13616 registry
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS = {country: length for length, names in _COUNTRIES_BY_LENGTH.items() for country in names.split()}


# Every number starts like this. Most text has no such start, and this search is far quicker than those above.
ANY_START = re.compile(rf"[2-6A-Z](?:[0-9]{{3}}{_GAP}?[0-9]{{4}}|[A-Z][0-9]{{2}})")


def cards(text: str) -> Iterator[Span]:
    """19 digits count only in groups: unbroken, they are most often a 64-bit id."""
    for match in _CARD.finditer(text):
        ends = [match.end(2), match.end(1)] if match[2] and not match[1].isdigit() else [match.end(1)]
        for end in ends:
            if _END.match(text, end) and _is_card("".join(filter(str.isdigit, text[match.start() : end]))):
                yield match.start(), end
                break


def _is_card(digits: str) -> bool:
    if not any(len(digits) in lengths and low <= digits[: len(low)] <= high for low, high, lengths in _ISSUERS):
        return False
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0  # Luhn


def ibans(text: str) -> Iterator[Span]:
    for match in _IBAN.finditer(text):
        if not (length := _IBAN_LENGTHS.get(match[1][:2])):
            continue
        places = [place for place in range(*match.span(1)) if text[place].isalnum()][:length]
        if len(places) == length and _END.match(text, places[-1] + 1):
            number = "".join(str(int(text[place], 36)) for place in places[4:] + places[:4])
            if int(number) % 97 == 1:
                yield match.start(), places[-1] + 1
