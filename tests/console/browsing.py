"""Reads a page as a browser would: its text, its links, and what its forms would send."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.fields, self.links, self.tags, self.words = {}, [], [], []
        self._skipping, self._select, self._textarea = [], None, None
        self.feed(html)

    @property
    def text(self):
        return " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag in ("template", "script", "style", "nav"):
            self._skipping.append(tag)
        if self._skipping:
            return
        self.tags.append(tag)
        name = attrs.get("name")
        if tag == "a" and "href" in attrs:
            self.links.append(attrs["href"])
        elif tag == "select":
            self._select = name
        elif tag == "textarea":
            self._textarea = name
        elif tag == "option" and ("selected" in attrs or self._select not in self.fields):
            self.fields[self._select] = [attrs["value"]]
        elif tag == "input" and name and "disabled" not in attrs and attrs["type"] != "file":
            if attrs["type"] not in ("checkbox", "radio"):
                self.fields.setdefault(name, []).append(attrs.get("value") or "")
            elif "checked" in attrs:
                self.fields.setdefault(name, []).append(attrs.get("value", "on"))

    def handle_endtag(self, tag):
        if self._skipping[-1:] == [tag]:
            self._skipping.pop()
        self._textarea = None

    def handle_data(self, data):
        if self._textarea:
            self.fields[self._textarea] = [data.removeprefix("\n")]
        elif not self._skipping:
            self.words.append(data)
