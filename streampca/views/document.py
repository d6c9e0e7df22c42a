"""The HTML around the views, and the Content-Security-Policy that lets it run nothing else."""

import base64
import gzip
import hashlib
import html
import secrets
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from string import Template

import msgspec

from streampca.views import text

_STATIC = files(__package__) / "static"


@cache
def plotly() -> bytes:
    """Plotly's script, gzipped."""
    source = files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
    return gzip.compress(source, compresslevel=4)


def live_page() -> tuple[str, str]:
    """A page that fetches its documents from `page/`, beside its own address, and its policy."""
    nonce = secrets.token_hex(16)
    policy = f"{_policy(nonce)}; connect-src 'self'"
    return _page("streampca", policy, nonce, ""), policy


def pack(document: msgspec.Struct) -> str:
    """A document as a report holds it: gzipped JSON, in base64."""
    return base64.b64encode(gzip.compress(msgspec.json.encode(document), 6)).decode()


def standalone(title: str, documents: Mapping[str, str]) -> str:
    """One file that holds packed documents, by "kind/name", and all that it takes to draw them."""
    whole = [*documents.items(), ("plotly/", base64.b64encode(plotly()).decode())]
    data = _script_json(whole)
    # Nothing in the data can hold its own hash, and the same input still gives the same file.
    nonce = hashlib.sha256(data.encode()).hexdigest()[:32]
    element = f'<script id="documents" type="application/json">{data}</script>'
    return _page(f"{title} · streampca", _policy(nonce), nonce, element)


def _page(title: str, policy: str, nonce: str, documents: str) -> str:
    return Template((_STATIC / "page.html").read_text("utf-8")).substitute(
        title=html.escape(text.printable(title)),
        policy=policy,
        nonce=nonce,
        style=(_STATIC / "page.css").read_text("utf-8"),
        modules=_import_map(),
        documents=documents,
    )


@cache
def _import_map() -> str:
    """The scripts as data: URLs, since a page that is opened as a file may load no other file."""
    imports = {}
    for script in sorted((_STATIC / "scripts").iterdir(), key=lambda script: script.name):
        # A data: URL has no folder for "./" to mean.
        source = script.read_bytes().replace(b' from "./', b' from "')
        imports[script.name] = f"data:text/javascript;base64,{base64.b64encode(source).decode()}"
    return _script_json({"imports": imports})


def _script_json(value: object) -> str:
    # A "<" can stand only inside a JSON string, where its escape cannot end the element.
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def _policy(nonce: str) -> str:
    # Plotly adds its rules to a <style> that is empty, which this hash allows.
    empty = base64.b64encode(hashlib.sha256().digest()).decode()
    return (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src 'nonce-{nonce}' 'sha256-{empty}'; script-src 'nonce-{nonce}'"
    )
