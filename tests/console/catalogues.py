"""Finds the project's messages, and updates and compiles their catalogues without gettext.

    python -m tests.console.catalogues PART...

A part is an app, or a section of the admin. A section shares the catalogue of an app of its name.
"""

import ast
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import polib
from django.utils.translation.template import templatize

ROOT = Path(__file__).parents[2]
LOCALE = ROOT / "apps" / "console" / "locale"
HEADERS = {
    "Language": "pt_BR",
    "Content-Type": "text/plain; charset=UTF-8",
    "Plural-Forms": "nplurals=2; plural=(n > 1);",
}
ARGUMENTS = {
    "_": ("text",),
    "gettext": ("text",),
    "ngettext": ("text", "plural"),
    "pgettext": ("context", "text"),
    "npgettext": ("context", "text", "plural"),
}
_STRING = r"""u?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_TEMPLATE_CALL = re.compile(rf"\b(?:n?p?gettext|_)\({_STRING}(?:, {_STRING})*")


class Message(NamedTuple):
    text: str
    plural: str = ""
    context: str | None = None


def messages_by_part():
    found = defaultdict(set)
    for path in (*ROOT.glob("apps/**/*.py"), *ROOT.glob("templates/**/*.html")):
        source = path.read_text()
        if path.suffix == ".html":
            source = "\n".join(f"{call})" for call in _TEMPLATE_CALL.findall(templatize(source)))
        for message in _messages_in(source):
            found[_part_of(path)].add(message)
    return found


def path_of(part):
    return LOCALE / part / "pt_BR" / "LC_MESSAGES" / "django.po"


def translations(part):
    return in_file(polib.pofile(path_of(part))) if path_of(part).exists() else {}


def in_file(entries):
    texts = {
        Message(each.msgid, each.msgid_plural, each.msgctxt): tuple(each.msgstr_plural.values())
        or (each.msgstr,)
        for each in entries
    }
    return {message: said for message, said in texts.items() if all(said)}


def update(part, messages):
    """Gives the messages that are still untranslated. One that another part has translated is copied."""
    known = {}
    for other in (*sorted(folder.name for folder in LOCALE.iterdir()), part):
        known |= translations(other)
    catalogue = polib.POFile(wrapwidth=0)
    catalogue.metadata = HEADERS
    for message in sorted(messages, key=lambda each: (each.text, each.plural, each.context or "")):
        texts = known.get(message, ("", ""))
        said = {"msgstr_plural": dict(enumerate(texts))} if message.plural else {"msgstr": texts[0]}
        catalogue.append(
            polib.POEntry(msgid=message.text, msgid_plural=message.plural, msgctxt=message.context, **said)
        )
    path_of(part).parent.mkdir(parents=True, exist_ok=True)
    catalogue.save(path_of(part))
    catalogue.save_as_mofile(path_of(part).with_suffix(".mo"))
    return messages - known.keys()


def _messages_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call):
            name = re.sub("_(lazy|noop)$", "", getattr(node.func, "id", ""))
            given = dict(zip(ARGUMENTS.get(name, ()), node.args, strict=False))
            if given and all(isinstance(each, ast.Constant) for each in given.values()):
                yield Message(**{role: each.value for role, each in given.items()})


def _part_of(path):
    match path.relative_to(ROOT).parts:
        case ("apps", "console", "pages", section, _, *_):
            return section
        case ("templates", "console", section, _, *_) if (ROOT / "apps/console/pages" / section).is_dir():
            return section
        case ("apps", app, _, *_):
            return app
    return "console"


if __name__ == "__main__":
    by_part = messages_by_part()
    if not sys.argv[1:] or set(sys.argv[1:]) - by_part.keys():
        sys.exit(f"Name some of these parts: {', '.join(sorted(by_part))}")
    for name in sys.argv[1:]:
        for untranslated in sorted(each.text for each in update(name, by_part[name])):
            print(f"{path_of(name).relative_to(ROOT)}: {untranslated}")
