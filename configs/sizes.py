"""Sizes of the store, as users write them."""

import re

from ..errors import UsageError


def parse_size(option: str, text: str) -> int:
    """Bytes. A bare number is refused: a forgotten "GB" would empty the store."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?)b?|b)|0", text.strip().lower())
    if not match:
        raise UsageError(f"{option} {text}: write it like 500MB or 20GB.")
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(float(match[1] or 0) * (1024 if match[3] else 1000) ** power)
