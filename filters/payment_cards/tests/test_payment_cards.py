"""The numbers are the issuers' published test numbers, and the registry's example IBANs."""

import random

import pytest
from mcpfw_payment_cards import PaymentCards
from mcpfw_payment_cards.numbers import ANY_START, cards, ibans

from mcpfw.plugin import Pass
from mcpfw.testing import call, reply, run

VISA = "4111 1111 1111 1111"
CARDS = [
    VISA,
    "5555 5555 5555 4444",
    "2223 0031 2200 3222",
    "3782 822463 10005",
    "3056 930902 5904",
    "6011 1111 1111 1117",
    "3566 0020 2036 0505",
    "6200 0000 0000 0005",
]
IBANS = [
    "DE89 3704 0044 0532 0130 00",
    "GB29 NWBK 6016 1331 9268 19",
    "NO93 8601 1117 947",
    "BE68 5390 0754 7034",
    "MT84 MALT 0110 0001 2345 MTLC AST0 01S",
]


def released(text):
    verdict = run(PaymentCards, call("search"), reply(text))
    return text if verdict == Pass() else verdict.message["result"]["content"][0]["text"]


@pytest.mark.parametrize("signal, numbers", [("payment_card", CARDS), ("iban", IBANS)])
@pytest.mark.parametrize("gap", ["", " ", "-", "\u00a0"])
def test_a_number_is_redacted_if_its_checksum_holds(signal, numbers, gap):
    for number in numbers:
        number = number.replace(" ", gap)
        assert released(f"Pay {number}. Or {number} EUR") == f"Pay [REDACTED:{signal}]. Or [REDACTED:{signal}] EUR"
        mistyped = number[:-1] + ("1" if number.endswith("0") else "0")
        assert released(mistyped) == mistyped


@pytest.mark.parametrize("around", ["{} 123", "{} 12/29", "2024 {}", "7,{},8", '"a\\n{}"', "卡号{}です"])
def test_what_stands_beside_a_card_stays(around):
    assert released(around.format(VISA)) == around.format("[REDACTED:payment_card]")


def test_nineteen_digits_in_groups_are_one_card():
    assert released("6205 5000 0000 0000 004") == "[REDACTED:payment_card]"


@pytest.mark.parametrize(
    "stem",
    [
        "176669685512{}",
        "176669685512345{}",
        "2026122521073{}",
        "411111111111111111{}",
        "0.411111111111111{}",
        "order-411111111111111{}",
        "/orders/411111111111111{}",
        "411111111111111{}ab",
        "41111111-1111-111{}-8111-111111111111",
    ],
)
def test_timestamps_and_ids_are_not_cards_whatever_their_last_digit(stem):
    text = " ; ".join(map(stem.format, range(10)))
    assert released(text) == text


def test_text_that_the_quick_search_dismisses_holds_no_number():
    pick, gaps, sides = random.Random(0), ["", " ", "-", "\u00a0", "\u202f", ".", "  "], ["", " ", "x", "7", "\\n"]
    dismissed = found = 0
    for _ in range(5000):
        groups = pick.choice(CARDS + IBANS).split()
        text = pick.choice(sides) + "".join(group + pick.choice(gaps) for group in groups) + pick.choice(sides)
        has_number, is_searched = bool([*cards(text), *ibans(text)]), bool(ANY_START.search(text))
        assert is_searched or not has_number, text
        dismissed += not is_searched
        found += has_number
    assert min(dismissed, found) > 100


def test_errors_are_redacted_and_the_id_is_kept():
    verdict = run(PaymentCards, call("pay"), reply(id=VISA, error={"code": 1, "message": f"{VISA}, {IBANS[0]}"}))
    assert verdict.message["error"]["message"] == "[REDACTED:payment_card], [REDACTED:iban]"
    assert (verdict.message["id"], verdict.signals) == (VISA, ["iban", "payment_card"])


@pytest.mark.parametrize("unit", ["4", "4111 ", "DE00 ", "DE00"])
def test_a_long_run_of_near_misses_passes(unit):
    text = unit * (50_000 // len(unit))
    assert released(text) == text
