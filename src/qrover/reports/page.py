"""report.html: one self-contained file, rendered from plain values."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from qrover.core.progress import format_count
from qrover.export.readiness import format_percent
from qrover.reports.axes import Scale
from qrover.reports.sections import TaskSection
from qrover.reports.summary import format_excess, get_scores, summarize_run
from qrover.reports.tuning_section import build_tuning_section

_SCRIPT_NAMES = ("navigation.js", "point_goal.js")


def render_report(
    result: Mapping[str, Any],
    settings: Mapping[str, Any],
    trials: Sequence[Mapping[str, Any]],
    section: TaskSection,
) -> str:
    """Return the page's HTML. `section` comes from `simulate_report_section`."""
    return _create_environment().get_template("page.html").render(
        result=result, settings=settings, scores=get_scores(result),
        summary=summarize_run(result, section), section=section.values,
        section_template=section.template, failure_causes=section.failure_causes,
        curve=result["steps"] and _build_learning_curve(result["curve"]), head=_render_head(),
        tuning=trials and build_tuning_section(trials, result["tuning"]["winner"]),
    )  # fmt: skip


def has_expected_csp(page: bytes) -> bool:
    """Return whether the page's Content Security Policy allows only our scripts, and no network."""
    return page.startswith(_render_head().encode()) and page.lower().count(b"http-equiv") == 1


def _render_head() -> Markup:
    digests = (hashlib.sha256(_read_script(name).encode()).digest() for name in _SCRIPT_NAMES)
    sources = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return Markup(
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
        f"""img-src data:; style-src 'unsafe-inline'; script-src {sources}">"""
    )


def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("qrover.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "format_count": format_count,
        "format_excess": format_excess,
        "read_script": _read_script,
        "read_asset": _read_asset,
    }
    environment.filters |= {
        "percent": format_percent,
        "number": _format_value,
        "inline_code": _render_inline_code,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _read_asset(name: str) -> Markup:
    return Markup(files("qrover.reports").joinpath("templates", name).read_text(encoding="utf-8"))


def _read_script(name: str) -> Markup:
    return _read_asset("player.js") + _read_asset(name)


def _render_inline_code(text: str) -> Markup:
    """Escape `text`, and convert spans in backquotes to code elements."""
    return Markup(re.sub("`(.*?)`", r"<code>\1</code>", escape(text)))


def _format_value(value: Any, digits: int = 5) -> Any:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if value is None:
        return "none"
    if type(value) is int:
        return f"{value:,}"
    return f"{value:.{digits}g}" if isinstance(value, float) else value


def _build_learning_curve(curve: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    low, high = (bound(point["fitness"] for point in curve) for bound in (min, max))
    x, y = Scale(0, 1.02 * curve[-1]["steps"], 0, 100), Scale.with_margin(low, high, 100, 0)
    points = [
        (round(x.to_position(point["steps"]), 2), round(y.to_position(point["fitness"]), 2))
        for point in curve
    ]
    return {"x": x, "y": y, "points": points}
