"""Captions and messages under a sensitive name, as translation files hold them."""

import re
import unicodedata

from mcpfw.scanning.names import SENSITIVE_NAME, is_for_a_password, words_of
from mcpfw.scanning.randomness import is_random, looks_generated

# "Password" in languages that use Latin letters, without accents or word endings. Other scripts need no list.
_PASSWORD_WORDS = """
    passwort, passwuert, kennwort, wachtwoord, wachtwurd, wagwoord, passord, losenord, adgangskode, kodeord, lykilord,
    loyniord, salasan, parool, parol, slaptazod, jelsz, hasl, hesl, gesl, lozink, zapork, sifr, fjalekalim, pasahitz,
    mot de passe, mots de passe, modpas, senha, palavra-passe, palavra passe, contrasen, contrasin, contrasign, clave,
    crae, pasvort, cyfrinair, pasfhocal, facal-faire, ger-tremen, kata sandi, kata laluan, katasandi, kata kunci,
    sandi, mat khau, nenosiri, nywila, phasiwedi, pasiwedhi, phasewete, paswood, tenimiafina, kupuhipa, olelo huna,
    kalmar wucewa, kalmar sirri, oroigbaniwole, oro igbaniwole, okwuntughe, ijambobanga, ijambo ryibanga,
    ijambo ry'ibanga, erayga sirta, furaha, jecha darbii, mawu achinsinsi, achinsinsi, acar soz, sirsoz, hudyat,
    lihim na salita, ekigambo, kigambo, nyagbe, passwoat, paasiwaad, paswde, kecap konci, hua huna, focal faire,
    inombolo yokuvula, kalmar shiga, oro asina, jecha iccitii, salason
"""
# These stems also start names and English words, such as Sandiego. Alone, they count only as the whole word.
_AMBIGUOUS_STEM = re.compile("sandi|hasl|hesl|gesl|parol|clave|crae|sifr|senha")
_WHOLE_WORD = re.compile(r"(?:sandi|h[ae]sl[oa]|gesl[oa]|parol(?:[aei]|ini)?|claves?|crae|sifr[ae]|senhas?)(?![a-z!])")
_FOREIGN_PASSWORD = re.compile("|".join(re.escape(word.strip()) for word in _PASSWORD_WORDS.split(",")))
_WITHOUT_ACCENTS = str.maketrans("\u0142\u00f0\u00f8\u0111\u0131\u2019", "ldodi'")
_ENGLISH_CAPTION = re.compile(SENSITIVE_NAME + r"\Z", re.IGNORECASE)
_ABOUT_PASSWORDS = re.compile(
    r"pass ?(?:word|phrase)|authori[sz]|\b(?:required|invalid|incorrect|must|should|please|blank|characters"
    r"|too (?:short|long|weak)|not match|optional)\b",
    re.IGNORECASE,
)
_ABOUT_SECRETS = re.compile(r"secret|token|\bkey", re.IGNORECASE)
# A name with one of these words belongs to a button, a hint or an error.
_INTERFACE_WORDS = frozenset(
    """forgot forgotten reset change update show hide enter repeat retype invalid wrong incorrect missing label
    placeholder hint help your and or no add create delete manage copy generate toggle""".split()  # noqa: SIM905
)
_CAPTION_STARTS = ("New ", "Old ", "Current ", "Confirm ")
_ESCAPE = re.compile(r"\\+u([0-9a-fA-F]{4})")
_BEYOND_LATIN = re.compile("[\u0370-\u1dff\u2c00-\U0003ffff]")
_NOT_IN_A_WORD = re.compile(r"[0-9@#$%^&*+=_~|]")
_WORD_WITH_DIGITS = re.compile(r"[a-z][0-9@$]+[a-z]|[a-z][0-9]{2}")
_YEAR_AT_END = re.compile(r"[0-9]{4}\Z")
_CODE_IN_GROUPS = re.compile(r"[A-Za-z0-9]{4,5}(?: [A-Za-z0-9]{4,5}){3,}")
_SCHEME = re.compile(r"(?:bearer|basic|token) \S+\Z", re.IGNORECASE)
_COMPOUND = re.compile(r"API|[A-Z][A-Za-z]*+-[A-Za-z]")  # such as API-nyckel
_ASCII_WORD = re.compile(r"[!-~]{10,}")
_LONGEST = 1024


def is_label(value: str, name: str = "") -> bool:
    """Whether `value` is text for people. With no `name`, it is judged as if it stood under `password`."""
    if len(value) > _LONGEST or (value.isascii() and value.isalnum() and not value.isalpha()):
        return False
    if "\\" in value:
        value = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
    value = value.strip()
    is_text = _is_sentence(value, name) if len(value.split()) > 1 else bool(value) and _is_caption(value, name)
    return is_text and not any(looks_generated(word) and is_random(word, 10) for word in _ASCII_WORD.findall(value))


def _is_caption(word: str, name: str) -> bool:
    if len(_BEYOND_LATIN.findall(word)) > 7:  # a sentence, in a script that has no spaces
        return True
    if _NOT_IN_A_WORD.search(word):
        return False
    if _BEYOND_LATIN.search(word) or (word.istitle() and _ENGLISH_CAPTION.match(word.rstrip(":"))):
        return True
    is_capitalised = word[0].isupper() and not word.endswith("!")
    if not is_for_a_password(name) and (not word.isascii() or word.istitle() or _COMPOUND.match(word)):
        return True
    plain = _plain(word)
    if foreign := _FOREIGN_PASSWORD.search(plain):
        if word.isascii() and _AMBIGUOUS_STEM.fullmatch(foreign[0]) and not _is_in_an_interface(name):
            return _WHOLE_WORD.match(plain) is not None
        return is_capitalised or (foreign.start() <= 1 and len(word) - foreign.end() <= 3)
    return word.istitle() and _is_in_an_interface(name)


def _is_sentence(text: str, name: str) -> bool:
    if _BEYOND_LATIN.search(text):
        return not _YEAR_AT_END.search(text)
    if _CODE_IN_GROUPS.fullmatch(text) and not text.replace(" ", "").isalpha():
        return False
    if _SCHEME.match(text) and not _ABOUT_SECRETS.search(text, 6) and "authori" in name.lower():
        return False
    if not is_for_a_password(name):  # keys and tokens have no spaces
        return "secret" not in name.lower() or not text.islower() or _ABOUT_SECRETS.search(text) is not None
    is_short = len(text.split()) < 6
    if is_short and (_WORD_WITH_DIGITS.search(text) or text[-1].isdigit()):
        return False
    if _is_in_an_interface(name) or _ABOUT_PASSWORDS.search(text) or _FOREIGN_PASSWORD.search(_plain(text)):
        return True
    return text[0].isupper() and (text[-1] in ".?:" or _ABOUT_SECRETS.search(text) is not None)


def _is_in_an_interface(name: str) -> bool:
    """Some translation files use the English text as the name."""
    return name.count(" ") > 1 or name.startswith(_CAPTION_STARTS) or not _INTERFACE_WORDS.isdisjoint(words_of(name))


def _plain(text: str) -> str:
    text = text.lower()
    if text.isascii():
        return text
    return unicodedata.normalize("NFKD", text.translate(_WITHOUT_ACCENTS)).encode("ascii", "ignore").decode()
