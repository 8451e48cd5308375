"""What a page holds, and its HTML."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..tasks.pipeline.settings import Settings
from .events import ListedEvent
from .paths import Overview
from .plots import Plot
from .settings import list_settings
from .slides import Slides
from .tables import Table


@dataclass(frozen=True)
class Viewer:
    """A slider over pictures, with plots that follow it."""

    title: str
    remark: str
    slides: Slides
    plots: Sequence[Plot]
    events: Sequence[ListedEvent] = ()

    @property
    def length(self) -> int:
        """How many frames there are, with pictures or without."""
        return len(self.plots[0].frames)


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    figures: Mapping[str, str]
    """The few numbers at the top, by name."""
    viewers: Sequence[Viewer]
    scores: Sequence[Table] = ()
    costs: Table | None = None
    settings: Settings | None = None
    notes: Sequence[str] = ()
    caveat: str = ""
    """What a reader must know before quoting the figures."""
    overviews: Sequence[Overview] = ()
    choices: Table | None = None

    def as_html(self) -> str:
        """One file that loads nothing else. All text is escaped."""
        settings = list_settings(self.settings) if self.settings else {}
        return render("page.html", page=self, settings=settings)


def render(template: str, pictures: str = "", **values: object) -> str:
    """`pictures` are the sources of those that are not in the page itself."""
    templates = Environment(
        loader=PackageLoader(str(__package__)),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = _asset("base.css") + _asset("report.css"), _asset("report.js")
    policy = (
        f"default-src 'none'; {f'img-src data: {pictures}'.strip()}; style-src {_allow(style)}; "
        f"script-src {_allow(script)}; base-uri 'none'; form-action 'none'"
    )
    return templates.get_template(template).render(
        values, style=style, script=script, policy=policy
    )


def _asset(name: str) -> str:
    return files(str(__package__)).joinpath("templates", name).read_text("utf-8")


def _allow(content: str) -> str:
    return f"'sha256-{b64encode(sha256(content.encode()).digest()).decode()}'"
