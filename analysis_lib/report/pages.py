"""An executed notebook as one HTML file that works offline, with its answer first."""

import base64
import json
import re
from typing import Any, NamedTuple

import mistune
from markupsafe import Markup

from .html import TEMPLATES

_markdown = mistune.create_markdown(escape=False, plugins=["table"])
SETTING_TAGS = {"parameters", "more-parameters"}
_NOT_SHOWN = {*SETTING_TAGS, "injected-parameters", "papermill-error-cell-tag", "not-in-report"}


class Links(NamedTuple):
    """What ties a page to the rest of its report."""

    run: dict[str, Any]  # for the script: an `id`, the `gates` in force, and those `kept` as yours
    before: tuple[str, str] | None = None  # a title and its file
    after: tuple[str, str] | None = None
    files: tuple[str, ...] = ()


def render(
    job: Any, settings: dict[str, Any], about: dict[str, Any], links: Links
) -> tuple[str, list[str]]:
    """A batch's job as a page, and its figures as SVG where the notebook holds them."""
    cells = json.loads(job.executed.read_bytes())["cells"] if job.executed.exists() else []
    body: list[dict[str, str]] = []
    title, answer, figures = "", [], []
    sections: list[dict[str, Any]] = [{"body": body}]
    for cell in cells:
        tags, source = set(cell["metadata"].get("tags", ())), "".join(cell["source"])
        if tags & _NOT_SHOWN or (job.error and cell["cell_type"] != "markdown"):
            continue
        if cell["cell_type"] == "markdown":
            html = str(_markdown(source))
            if not title and (heading := re.match(r"<h1>(.*?)</h1>", html)):
                title, html = Markup(heading[1]), html[heading.end() :]
            first, *rest = map(Markup, re.split(r"<h2>(.*?)</h2>", html))
            body.append({"html": first})
            for name, text in zip(rest[::2], rest[1::2], strict=True):
                body = [{"html": text}]
                sections.append({"heading": name, "is_folded": "folded" in tags, "body": body})
        elif cell["cell_type"] == "code":
            shown = Markup("").join(map(_output, cell["outputs"]))
            bundles = [output.get("data", {}) for output in cell["outputs"]]
            figures += [
                "".join(data["image/svg+xml"]) for data in bundles if "image/svg+xml" in data
            ]
            if "answer" in tags:
                answer.append(shown)
            body.append({"html": "" if "answer" in tags else shown, "code": source})
    page = TEMPLATES.get_template("page.html").render(
        job=job,
        title=title or job.name,
        column=settings.get("column"),
        answer=answer,
        sections=sections,
        about=about,
        settings=settings,
        links=links,
    )
    return page, figures


def _output(output: dict[str, Any]) -> Markup:
    """One output as HTML. Warnings and progress bars go to standard error, which is left out."""
    if output["output_type"] == "stream":
        return _plain("".join(output["text"]) if output["name"] == "stdout" else "")
    bundle = output.get("data", {})
    data = {kind: "".join(bundle[kind]) for kind in bundle if kind.startswith(("text/", "image/"))}
    if "application/json" in bundle:
        data["text/plain"] = json.dumps(bundle["application/json"], indent=1, ensure_ascii=False)
    if "image/svg+xml" in data and "image/png" not in data:
        data["image/svg+xml"] = base64.b64encode(data["image/svg+xml"].encode()).decode()
    for kind in ("image/png", "image/jpeg", "image/svg+xml"):
        if kind in data:
            width = output["metadata"].get(kind, {}).get("width", "")
            image = Markup('<figure><img src="data:{};base64,{}" alt="{}" width="{}"></figure>')
            return image.format(kind, data[kind].strip(), data.get("text/plain", "A figure"), width)
    if "text/html" in data:
        html = re.sub(r"(?s)<!--assets-->.*?<!--/assets-->", "", data["text/html"])
        return Markup('<div class="output">{}</div>').format(Markup(html))
    if "text/markdown" in data:
        return Markup(_markdown(data["text/markdown"]))
    return _plain(data.get("text/plain", ""))


def _plain(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(text) if text else Markup()
