"""This file cuts text into terms and tokens.

A text's terms are its words, emoji, faces and signs, in order. Those of "Is C++ > C?" are: is, c++, >, c and ?. Its
tokens are what is counted: each term, each pair of neighbouring terms, and the whole cell if that is short. In a script
without spaces, a stretch of characters is one term, whose tokens are its characters and their pairs.
"""

import html
import re
import unicodedata
import zlib
from collections.abc import Iterable
from itertools import pairwise

from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.tables.names import folded

_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
"""These scripts put no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han."""
_SYMBOLS = "\u2600-\u27bf\U0001f300-\U0001faff"
_PUNCTUATION = r"\s\x00-/:-@\[-`{-\xbf" + "\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f\ufe0f"
# A word is whatever lies between these, since \w would cut Hindi and Arabic words at their vowel signs.
_WORD = f"[^{_UNSPACED}{_SYMBOLS}{_PUNCTUATION}]+"
UNSIGNED_TERM = re.compile(f"([{_UNSPACED}]+)|([{_SYMBOLS}]|{_WORD})")
"""This finds a stretch of a script without spaces, or else an emoji or a word. It passes over all signs."""
_ENDING = r"(?<=[a-z])(?:\+\+|[+#](?!\w))"
"""This matches the signs that are part of a name, as in C++, C# and A+."""
_SIGNS = "!?#$%&*+<=>@^~¢£¥§°±"
_MINUS = r"(?<![\w-])-(?=\d)|(?<=\w)-(?![\w-])"
"""This matches the minus of -5 and A-. A hyphen between words only separates them, as a comma or a bracket does."""
_TERM = re.compile(f"[{_UNSPACED}]+|[{_SYMBOLS}]|{_WORD}(?:{_ENDING})?|[{_SIGNS}]|{_MINUS}")
_STAND_INS = {"=": "\uff1d", "#": "\uff03"}
"""These signs start other kinds of token, so as terms they take their full-width forms, which no folded text has."""
_SIGN_TERMS = frozenset([*_SIGNS, "-", *_STAND_INS.values()])
FACE = re.compile(r"[:;][-']?(?:[()]|[dpo|/](?!\S))|<3(?!\d)|\^_?\^|[\u231a-\u23ff\u2b00-\u2b55]")
"""This matches faces typed in punctuation, such as :), and the emoji that Unicode puts among other signs."""
LONGEST_TEXT = 10_000
"""Only this many characters of a cell are read."""
LONGEST_TOKEN = 100
STOCK_ROWS = 10
STOCK_SHARE = 0.02
"""A stock phrase is a text that is in at least this share of the rows, and in at least STOCK_ROWS of them."""
WHOLE = "="
"""This starts the token that stands for a whole short cell. No term can start with it."""

_HTML = re.compile(r"</[a-z][\w:]*\s*>|<(?:br|p|div|img|html|!doctype)[\s/>]", re.IGNORECASE)
_MARKUP = re.compile(r"(?is)<(script|style)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|</?[a-z!?][^<>]*>")
_OPTIONAL_MARKS = dict.fromkeys([*range(0x300, 0x370), *range(0x5B0, 0x5BE), *range(0x64B, 0x653)])
"""Writers often leave off these marks: accents, and Hebrew and Arabic vowel points. Indic vowel signs always stay."""
_BARE = _OPTIONAL_MARKS | str.maketrans("\u0131đðłøħ", "iddloh") | str.maketrans({"æ": "ae", "œ": "oe"})
_GLUED = re.compile(r"(?<=\d)[a-z]{3,}|(?<![a-z])[a-z]{3,}(?=\d)")


def without_markup(text: str) -> str:
    """Return what a reader of an HTML cell would see. A cell that is all markup stays as it is."""
    if "<" not in text or not _HTML.search(text):
        return text
    return " ".join(html.unescape(_MARKUP.sub(" ", text)).split()) or text


def unaccented(text: str) -> str:
    """Return the text as typed on a keyboard without accents. Text that is not ASCII also loses its letter case.

    This makes one letter of the four Turkish forms of i.
    """
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text.casefold()).translate(_BARE))


def terms_of(text: str) -> list[str]:
    """Return the text's terms in order, and then its faces."""
    text = folded(text[:LONGEST_TEXT])
    terms: list[str] = _TERM.findall(text) + FACE.findall(text)
    if "=" in text or "#" in text:
        return [_STAND_INS.get(term, term) for term in terms]
    return terms


def words_of(text: str) -> list[str]:
    """Return the text's terms without its signs."""
    return [term for term in terms_of(text) if term not in _SIGN_TERMS]


def plain_tokens(text: str) -> list[str]:
    """Return the tokens of the visible text, each once. A word counts both as written and without its accents.

    >>> plain_tokens("Café open?")
    ['cafe', 'open', '?', 'café', 'cafe open', 'open ?', '=cafe open?']
    """
    text = without_markup(text)[:LONGEST_TEXT]
    bare = unaccented(text)
    terms = terms_of(bare)
    accented = terms_of(text) if bare != text else []
    pairs = list(map(" ".join, pairwise(terms)))
    return list(dict.fromkeys(single_tokens(terms + accented) + glued_words(bare) + pairs + whole_token(bare)))


def single_tokens(terms: Iterable[str]) -> list[str]:
    """Return the tokens that each term gives by itself, which leaves out pairs of terms."""
    tokens: list[str] = []
    for term in terms:
        if is_unspaced(term):
            tokens += [*term, *map("".join, pairwise(term))]
        else:
            tokens.append(term[:LONGEST_TOKEN])
    return tokens


def glued_words(text: str) -> list[str]:
    """Return the words that are glued to digits, such as the uber of uber8005."""
    return [run[:LONGEST_TOKEN] for run in _GLUED.findall(text.lower())]


def whole_token(text: str) -> list[str]:
    """Return a list of the one token that stands for the whole text. The list is empty if the text is long."""
    text = folded(text[:LONGEST_TEXT])
    return [WHOLE + text] if len(text) <= LONGEST_TOKEN else []


def is_pair(token: str) -> bool:
    return " " in token and not token.startswith(WHOLE)


def is_sign(token: str) -> bool:
    return token in _SIGN_TERMS


def is_plain_word(token: str) -> bool:
    """Return whether the token is one word, and not a number, a code, a sign, or the accented twin of another token."""
    return token[0].isalpha() and " " not in token and not any(map(str.isdigit, token)) and unaccented(token) == token


def as_typed(token: str) -> str:
    """Return the token as it is shown, with its signs as they were typed."""
    for sign, stand_in in _STAND_INS.items():
        token = token.replace(stand_in, sign)
    return token


def count_words(text: str) -> float:
    """Return roughly how many real words the text's first 200 characters hold.

    A code or an address, such as a7-x9 or jo@example.com, has none.
    """
    text, emoji = re.subn(f"{FACE.pattern}|[{_SYMBOLS}]", " ", text[:200])
    pieces = [UNSIGNED_TERM.findall(piece) for piece in re.split(r"[\s,;|]+", text)]
    unspaced_characters = sum(len(run) for piece in pieces for run, _ in piece)
    # A real word has no digits and at most two parts, as "don't" and "e-mail" have.
    spaced_words = sum(
        0 < len(piece) <= 2 and all(not any(map(str.isdigit, word)) and word for _, word in piece) for piece in pieces
    )
    return emoji + unspaced_characters / 3 + spaced_words


def are_stock_phrases(counts: Floats, total: float) -> Mask:
    """Return which texts are so common that new rows will have them too, given each one's rows and the total."""
    return counts >= max(STOCK_ROWS, STOCK_SHARE * total)


def checksum_of(text: str) -> int:
    """Return a number that is equal for texts that differ only in case, spaces and punctuation.

    Texts that are nothing but punctuation are told apart by it.
    """
    terms = [term for term in terms_of(text) if term not in ("!", "?")]
    return zlib.crc32((" ".join(terms) or folded(text)).encode(errors="replace"))


def is_unspaced(word: str) -> bool:
    """Return whether the word starts in a script that puts no spaces between words."""
    return not word.isascii() and bool(re.match(f"[{_UNSPACED}]", word))
