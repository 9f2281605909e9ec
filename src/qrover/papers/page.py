"""A paper's report: one self-contained HTML file with no script."""

import base64
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from qrover.papers.results import ReproductionResults


def render_page(summary: Mapping[str, Any], config: Any, results: ReproductionResults) -> str:
    """Render the template of `summary["paper"]`. `config` is that paper's `ExperimentConfig`."""
    environment = Environment(
        loader=PackageLoader("qrover.papers"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["format_number"] = _format_number
    template = environment.get_template(f"{summary['paper']}.html")
    return template.render(summary=summary, config=config, **vars(results))


def _format_number(value: float, spec: str = ",") -> str:
    return format(value, spec).replace("-", "−")
