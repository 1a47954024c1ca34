"""Whether a reply only repeats its context."""

import unicodedata


def parrots(context: str, reply: str) -> bool:
    """Whether a reply is mostly its context, in order or not, or says nearly all of the context again."""
    context, reply = letters(context), letters(reply)
    asked, said = ({text[at : at + 2] for at in range(len(text) - 1)} for text in (context, reply))
    return (
        len(said & asked) > 0.5 * len(said)
        or len({*reply} & {*context}) > 0.75 * len({*reply})
        or (len(asked) > 2 and len(said & asked) > 0.75 * len(asked))  # a short greeting may be returned
    )


def letters(text: str) -> str:
    """The letters and digits of a text, in lower case and half width."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).lower()))
