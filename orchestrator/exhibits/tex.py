"""Any text as LaTeX that compiles with no font package, and can be broken across lines."""

import re
import unicodedata

SYMBOLS = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'},
    **{"–": "--", "—": "---", "“": "``", "”": "''", "‘": "`", "’": "'", "…": r"\dots{}"},
    **{"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "²": "$^2$", "†": r"$\dagger$", "‖": r"$\|$"},
    **{
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "°": r"$^\circ$",
        "·": r"$\cdot$",
    },
    **{"ß": r"{\ss}", "æ": r"{\ae}", "Æ": r"{\AE}", "ø": r"{\o}", "Ø": r"{\O}", "ł": r"{\l}"},
}
ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
GREEK = re.compile("GREEK SMALL LETTER (?!OMICRON|FINAL)([A-Z]+)")
LONGEST_UNBROKEN = 16


def _letter(char: str) -> str:
    if char in SYMBOLS or " " <= char <= "~":
        return SYMBOLS.get(char, char)
    base, *marks = list(unicodedata.normalize("NFD", char))
    if base.isascii() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{base}}}"
    if greek := GREEK.fullmatch(unicodedata.name(char, "")):
        return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
    return f"[U+{ord(char):04X}]\\allowbreak{{}}"


def tex(text: object) -> str:
    def word(letters: str) -> str:
        between = r"\allowbreak{}" if len(letters) > LONGEST_UNBROKEN else ""
        pieces = re.findall(r"[^_/(,=]{1,12}[_/(,=]?|.", letters)
        return between.join("".join(map(_letter, piece)) for piece in pieces)

    words = unicodedata.normalize("NFC", str(text)).split()
    return " ".join(map(word, words))
