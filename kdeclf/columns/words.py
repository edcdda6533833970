"""Cutting text into words, emoji and faces, and into characters in scripts without spaces."""

import html
import re
import unicodedata
import zlib

from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.tables.names import folded

_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
"""Thai, Lao, Tibetan, Burmese, Khmer, kana and Han."""
_SYMBOLS = "\u2600-\u27bf\U0001f300-\U0001faff"
_PUNCTUATION = r"\s\x00-/:-@\[-`{-\xbf" + "\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f\ufe0f"
# A word is whatever lies between these, since \w would cut Hindi and Arabic words at their vowel signs.
_TOKEN = re.compile(f"([{_UNSPACED}]+)|([{_SYMBOLS}]|[^{_UNSPACED}{_SYMBOLS}{_PUNCTUATION}]+)")
_FACE = re.compile(r"[:;][-']?(?:[()]|[dpo|/](?!\S))|<3(?!\d)|\^_?\^|[\u231a-\u23ff\u2b00-\u2b55]")
"""Faces typed in punctuation, and the emoji that lie among other signs."""
LONGEST_TEXT = 10_000
"""Characters read of a cell."""
LONGEST_TOKEN = 100
STOCK_ROWS = 10
STOCK_SHARE = 0.02
WHOLE = "="
"""Starts the token that stands for a whole short cell. No word can start with it."""

_HTML = re.compile(r"</[a-z][\w:]*\s*>|<(?:br|p|div|img|html|!doctype)[\s/>]", re.IGNORECASE)
_MARKUP = re.compile(r"(?is)<(script|style)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|</?[a-z!?][^<>]*>")
_OPTIONAL_MARKS = dict.fromkeys([*range(0x300, 0x370), *range(0x5B0, 0x5BE), *range(0x64B, 0x653)])
"""Accents, and the vowel points of Hebrew and Arabic. Indic vowel signs are never left off."""
_BARE = _OPTIONAL_MARKS | str.maketrans("\u0131đðłøħ", "iddloh") | str.maketrans({"æ": "ae", "œ": "oe"})
_GLUED = re.compile(r"(?<=\d)[a-z]{3,}|(?<![a-z])[a-z]{3,}(?=\d)")


def without_markup(text: str) -> str:
    """What a reader of an HTML cell would see. A cell that is all markup stays as it is."""
    if "<" not in text or not _HTML.search(text):
        return text
    return " ".join(html.unescape(_MARKUP.sub(" ", text)).split()) or text


def unaccented(text: str) -> str:
    """As typed on a plain keyboard. This also makes one letter of the four Turkish forms of i."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text.casefold()).translate(_BARE))


def plain_tokens(text: str) -> list[str]:
    """Of the visible text: each word as written and unaccented, and the letters of one such as uber8005."""
    text = without_markup(text)[:LONGEST_TEXT]
    bare = unaccented(text)
    accented = [token for token in tokenise(text) if not token.startswith(WHOLE)] if bare != text else []
    glued = [run[:LONGEST_TOKEN] for run in _GLUED.findall(bare.lower())]
    return list(dict.fromkeys(tokenise(bare) + accented + glued))


def is_plain_word(token: str) -> bool:
    """Not a number, a code, a sign, or the accented twin of another token."""
    return token[0].isalpha() and not any(map(str.isdigit, token)) and unaccented(token) == token


def tokenise(text: str, faces: bool = True) -> list[str]:
    """Each token once, in the order met."""
    text, tokens = folded(text[:LONGEST_TEXT]), []
    for run, word in _TOKEN.findall(text):
        tokens += [word[:LONGEST_TOKEN]] if word else [*run, *map(str.__add__, run, run[1:])]
    tokens += _FACE.findall(text) if faces else []
    return list(dict.fromkeys(tokens + [WHOLE + text] * (len(text) <= LONGEST_TOKEN)))


def count_words(text: str) -> float:
    """Real words only, so that a code or an address such as a7-x9 or jo@example.com has none."""
    text, signs = re.subn(f"{_FACE.pattern}|[{_SYMBOLS}]", " ", text[:200])
    pieces = [_TOKEN.findall(piece) for piece in re.split(r"[\s,;|]+", text)]
    unspaced = sum(len(run) for piece in pieces for run, _ in piece)
    return (
        signs
        + unspaced / 3
        + sum(
            0 < len(piece) <= 2 and all(not any(map(str.isdigit, word)) and word for _, word in piece)
            for piece in pieces
        )
    )


def words_of(text: str) -> list[str]:
    """In order. A stretch without spaces is one."""
    text = folded(text[:LONGEST_TEXT])
    return [run or word for run, word in _TOKEN.findall(text)] + _FACE.findall(text)


def are_stock_phrases(counts: Floats, total: float) -> Mask:
    """Which of some texts, by their rows among the total, are so common that new rows will have them too."""
    return counts >= max(STOCK_ROWS, STOCK_SHARE * total)


def checksum_of(text: str) -> int:
    """Of its words or, with none, of its signs."""
    return zlib.crc32((" ".join(words_of(text)) or folded(text)).encode(errors="replace"))


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(re.match(f"[{_UNSPACED}]", word))
