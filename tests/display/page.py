"""A display as a browser would parse it."""

from html.parser import HTMLParser
from typing import NamedTuple


class Run(NamedTuple):
    text: str
    tags: list[str]
    fills: int  # how many coloured ranges it lies in
    is_source: bool


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.elements, self.runs, self._open = [], [], []
        self.feed(shown if isinstance(shown, str) else shown._repr_html_())
        self.close()
        assert not self._open

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self._open.append((tag, dict(attrs).get("style", "")))

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        tags, styles = [tag for tag, _ in self._open], [style for _, style in self._open]
        if "i" in tags:  # the display's own remark
            self.runs.append(Run(data, tags, 0, False))
            return
        fills = sum("background-color" in style for style in styles)
        self.runs.append(Run(data, tags, fills, any("pre-wrap" in style for style in styles)))

    @property
    def text(self):
        return "".join(run.text for run in self.runs)

    @property
    def bar(self):
        """Each segment's title, and its width in percent."""
        return {
            attrs["title"]: float(attrs["style"].removeprefix("width:").partition("%")[0])
            for _, attrs in self.elements
            if attrs.get("style", "").startswith("width:")
        }
