"""Text for a terminal."""


def printable(text: str) -> str:
    """Spell out what would steer the terminal, since names come from strangers' files."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
