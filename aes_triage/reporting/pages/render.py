"""Filling a template, with its style and scripts inside the page."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from aes_triage import __version__
from aes_triage.files import whole_file

HERE = Path(__file__).parent
TEMPLATES = Environment(
    loader=FileSystemLoader(HERE / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    optimized=False,
)
TEMPLATES.policies["json.dumps_kwargs"] = {
    "separators": (",", ":"),
    "ensure_ascii": False,
    "allow_nan": False,
}


def write_page(path: Path, template: str, **content: Any) -> None:
    """The page's policy lets only its own style and script run, by their hashes, and lets nothing load."""
    style = _asset("page.css")
    library = _asset("chart.js/chart.umd.min.js").partition("//# sourceMappingURL")[0]
    script = library + _asset("charts.js") + _asset("page.js")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    page = TEMPLATES.get_template(template).render(
        content, policy=policy, style=Markup(style), script=Markup(script), version=__version__
    )
    with whole_file(path) as partial:
        partial.write_text(page, "utf-8", "backslashreplace")


def _asset(name: str) -> str:
    return (HERE / "assets" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
