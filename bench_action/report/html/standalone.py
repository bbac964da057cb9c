"""What every page shares: the style, the script, and a policy that allows nothing else."""

import base64
import hashlib
from functools import cache
from importlib import resources

import jinja2
from jinja2.utils import htmlsafe_json_dumps
from markdown_it import MarkdownIt
from markupsafe import Markup

from bench_action import __version__
from bench_action.report import safe

_PACKAGE = "bench_action.report.html"
_INLINE = MarkdownIt("zero").enable(["backticks", "escape"])


@cache
def templates(package: str = _PACKAGE) -> jinja2.Environment:
    """The templates in a package's `templates/`. The filter `prose` shows `this` as code."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["prose"] = lambda text: Markup(_INLINE.renderInline(safe.prose(text)))
    return environment


def page(title: str, body: Markup, style: str = "", script: str = "") -> str:
    """A whole document. The browser refuses any other style, script or request in it."""
    style, script = _asset("page.css") + style, _asset("page.js") + script
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    return (
        templates()
        .get_template("page.html.jinja")
        .render(
            title=safe.line(title),
            policy=Markup(policy),
            style=Markup(style),
            script=Markup(script),
            body=body,
            version=__version__,
        )
        + "\n"
    )


def json_script(id: str, data: object) -> Markup:
    """Data for a page's script, which reads it with `JSON.parse(element.textContent)`."""
    text = htmlsafe_json_dumps(data, separators=(",", ":"), allow_nan=False)
    quiet = Markup(str(text).replace("##[", r"#\u0023["))
    return Markup('<script type="application/json" id="{}">{}</script>').format(id, quiet)


def _asset(name: str) -> str:
    return (resources.files(_PACKAGE) / "templates" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
