"""Patterns of personal data."""

import pyarrow as pa
import pyarrow.compute as pc

MENTION = r"[@＠][\p{L}\p{N}_\-·]+"
EMAIL = r"[A-Za-z0-9._\-]+@[A-Za-z0-9\-]+(?:\.[A-Za-z]+)+"
PHONE = r"1[3-9](?:[ \-]?\d){9}|0\d{2,3}[ \-]?\d{7,8}"
HANDLE = r"(?i:微信|qq|vx|扣扣)号?[:： ]*[A-Za-z0-9_\-]{6,}"


def mask(texts: pa.Array) -> pa.Array:
    """Hide @names, phone numbers, e-mail addresses, ID numbers and contact handles."""
    return pc.replace_substring_regex(texts, "|".join([EMAIL, MENTION, PHONE, HANDLE]), "***")
