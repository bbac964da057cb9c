"""What a reader gets: Markdown through two independent parsers, and HTML taken apart."""

import re
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import strategies as st
from markdown_it import MarkdownIt

_MARKDOWN_IT = MarkdownIt("commonmark").enable(["table", "strikethrough"])

RENDERERS = {
    # With raw HTML let through, so that an injected tag shows.
    "cmarkgfm": lambda text: cmarkgfm.github_flavored_markdown_to_html(
        text, options=Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    ),
    "markdown-it": _MARKDOWN_IT.render,
}

PIECES = [
    *"`*_~|\\<>[]()!#&$@:;=+-\"' \t\n\r\x00\x07\x1b\x85\x9b\u2028\u202ea1",
    *("```", "`" * 90, "**", "__", "~~", "\\|", "\n\n", "    ", "---", "1. ", "- [x] ", "[^1]"),
    *("<b>", "</details>", "<!--", "-->", "<script>", "</td>", "&amp;", "&#64;x", "]: x"),
    *("@team", "#12", "GH-3", ":smile:", "www.example.com", "https://example.com", "a@b.cc"),
    *("[a](b)", "![a](b)", "$x$", "::error::x", "\n::stop-commands::x", "##[error]", "\x1b[2J"),
    *("=1+1", ";=1", "漢字", "[red]", "{{ 7 }}", "[!NOTE]"),
]
awkward = (
    st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), min_size=1, max_size=8)
    .map("".join)
    .filter(str.strip)
)

# What GitHub acts on in rendered text, outside code.
ACTIVE = re.compile(r"@\S|\S@|#\d|GH-\d|:\w+:|\$|://|www\.")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.links = [], set(), []
        self.text = self.outside_code = ""
        self._code = 0
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}
        self.links += [value for name, value in attributes if name in ("href", "src")]
        self._code += tag == "code"

    def handle_endtag(self, tag):
        self.tags.append(f"/{tag}")
        self._code -= tag == "code"

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        self.text += data
        self.outside_code += " " if self._code else data

    @property
    def structure(self):
        """Awkward words become code spans, which is the one difference allowed."""
        return [tag for tag in self.tags if tag not in ("code", "/code")]


def assert_quiet(text):
    """Nothing in it acts on a terminal or on a GitHub runner."""
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
    assert "##[" not in text
    assert not [line for line in text.splitlines() if line.strip().startswith("::")]
