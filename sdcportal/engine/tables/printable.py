"""A file's text where it must not steer a terminal."""


def printable(line: str) -> str:
    return "".join(character if character.isprintable() else " " for character in line).rstrip()
