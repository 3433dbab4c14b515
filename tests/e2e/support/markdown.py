"""Reads the manual: its pages, links, anchors and code blocks."""

import re
import shlex

from support.program import ROOT

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(text):
    """Each code block's language and text."""
    return _BLOCK.findall(text)


def links(page):
    prose = re.sub(r"`[^`]*`", "", _BLOCK.sub("", page.read_text()))
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)$", _BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def shell_words(command):
    """Operators such as | and & are words of their own, and comments are left out."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def _is_whole(command):
    try:
        return shell_words(command)[-1:] not in (["|"], ["&&"])
    except ValueError:
        return False


def shell_commands(language, text):
    """The commands of a script, or those after the prompts of a transcript. One may have several lines."""
    pending = ""
    for line in text.replace("\\\n", "").splitlines():
        if language == "sh" or pending or (language == "console" and line.startswith("$ ")):
            pending += line.removeprefix("$ ")
            if not _is_whole(pending):
                pending += "\n"
                continue
            if shell_words(pending):
                yield re.sub(r"^\./dev run ", "slipway ", pending)
            pending = ""
    assert not pending, f"this command does not end: {pending}"


def slipway_arguments(command):
    """What each call of the program in a shell command is given."""
    calls = [[]]
    for word in shell_words(command):
        if word and set(word) <= set("|&;<>()"):
            calls.append([])
        elif calls[-1] or not re.match(r"\w+=", word):
            calls[-1].append(word)
    return [call[1:] for call in calls if call and call[0].rpartition("/")[2] == "slipway" and call[1:]]
