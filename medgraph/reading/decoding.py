"""Which encoding a file's text has."""

import re

# With few accented letters to go on, chardet takes Windows-1252 for a rarer Latin code page. So those must be named.
DETECTED = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
DETECTED += ["cp932", "euc-jp", "gb18030", "big5", "cp949"]


def detected_encoding(raw: bytes) -> str:
    if raw.isascii() and b"\0" not in raw:  # UTF-16 has zeros
        return "ascii"
    import chardet

    # It even takes one accent for Cyrillic, whose words are whole runs of high bytes.
    choices = DETECTED if raw.isascii() or not re.search(rb"[\xc0-\xff]{3}", raw) else [*DETECTED, "cp1251"]
    found = chardet.detect(raw, max_bytes=len(raw) + 1, prefer_superset=True, include_encodings=choices)
    return found["encoding"] or "utf-8"
