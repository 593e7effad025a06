"""Checks the report or the manual in Chromium, from file://, in light and dark.

Usage: browser.py report FILE | manual DIR | self-test
"""

import re
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from playwright.sync_api import Browser, Page, Route, sync_playwright

VIEWS: list[tuple[Literal["light", "dark"], int]] = [("light", 1280), ("dark", 420)]
FLAGS = ["--disable-background-networking", "--disable-component-update"]

# Unfolds the page, and returns its faults and its local links.
INSPECT = r"""async isReport => {
  const all = selector => [...document.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const root = document.documentElement, faults = [];
  const flag = (kind, elements) =>
    elements.forEach(e => faults.push(`${kind}: ${e.outerHTML.slice(0, 160)}`));
  all("details").forEach(details => details.open = true);
  box(root);
  await document.fonts.ready;

  flag("broken image", all("img").filter(image => !image.naturalWidth));
  flag("broken image", all("parsererror"));
  flag("unconverted maths", all("merror"));
  flag("unconverted maths", all("main :is(p, li, td, th, h1, h2, h3, h4)").filter(e => {
    const prose = e.cloneNode(true);
    prose.querySelectorAll("code, math").forEach(part => part.remove());
    return !isReport && /\$\$|\$[^\s\d]|\S\$|\\[a-zA-Z]{2}/.test(prose.textContent);
  }));
  flag("zero-sized maths", all("math").filter(m => !box(m).width || !box(m).height));
  flag("text leaves its plot", all("svg text").filter(text => {
    const t = box(text), plot = box(text.closest("svg"));
    return Math.max(plot.left - t.left, t.right - plot.right,
                    plot.top - t.top, t.bottom - plot.bottom) > 1;
  }));
  // mdBook scrolls its content inside the page.
  const panes = document.body ? [root, ...all("#mdbook-content")] : [];
  if (panes.some(pane => pane.scrollWidth > pane.clientWidth + 1))
    faults.push(`horizontal overflow: at ${innerWidth} pixels`);
  if (isReport) {
    const own = `html, head, head > :is(meta, title, style), body, nav, main, section, h1, h2,
      h3, p, div, span, strong, code, dl, dt, dd, details, summary, figure, figcaption, table,
      thead, tbody, tr, th, td, a[href^="#"], a[href^="plots/"], svg,
      svg :is(title, g, rect, circle, polygon, polyline, text)`;
    flag("script or injected element", all("*").filter(e =>
      !e.matches(own) || e.getAttributeNames().some(name => /^(on|style$)/.test(name))));
  }
  const urls = [...all("a[href]").map(a => a.href), ...all("img").map(image => image.src)];
  return [faults, urls.filter(url => url.startsWith("file:"))];
}"""


@cache
def anchors(file: Path) -> set[str]:
    """The ids in a page."""
    return set(re.findall(r'\sid="?([^"\s>]+)', file.read_text(encoding="utf-8")))


def inspect(page: Page, file: Path, is_report: bool) -> tuple[list[str], set[Path]]:
    """The faults of a page, and the SVG files that it shows or links to."""
    page.goto(file.as_uri())
    faults, urls = page.evaluate(INSPECT, is_report)
    plots = set()
    for url in map(urlsplit, set(urls)):
        target = Path(url2pathname(url.path))
        # rustdoc marks a range of source lines, `#3-7`, from its first line's anchor.
        anchor = re.sub(r"^(\d+)-\d+$", r"\1", unquote(url.fragment))
        if not target.is_file():
            faults.append(f"broken link: {url.geturl()}")
        elif anchor and not {anchor, unquote(url.fragment)} & anchors(target):
            faults.append(f"broken anchor: {url.geturl()}")
        elif target.suffix == ".svg":
            plots.add(target)
    return faults, plots


def check(browser: Browser, files: list[Path], is_report: bool) -> Iterator[str]:
    """The faults of the pages in each view, and of their plots."""
    events: list[str] = []

    def refuse(route: Route) -> None:
        events.append(f"network request: {route.request.url}")
        route.abort()

    page = browser.new_page()
    page.route(re.compile(r"^(?!file:|data:)"), refuse)
    page.on("pageerror", lambda error: events.append(f"console error: {error}"))
    page.on(
        "console",
        lambda message: (
            events.append(f"console error: {message.text} {message.location['url']}")
            if message.type == "error"
            else None
        ),
    )
    seen = set(files)
    for scheme, width in VIEWS:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 900})
        queue = list(files)
        for file in queue:
            faults, plots = inspect(page, file, is_report)
            queue += sorted(plots - seen)
            seen |= plots
            yield from (f"{file} ({scheme}): {fault}" for fault in faults + events)
            events.clear()
    page.close()


def manual_pages(site: Path) -> list[Path]:
    """The manual's own pages, and the front page of each crate."""
    others = {"index.html", "report.html", "toc.html"}
    pages = [page for page in site.glob("*.html") if page.name not in others]
    return [site / "index.html", *sorted(pages), *sorted(site.glob("api/*/index.html"))]


# A fault, whether it is looked for in a report, and a page that has it.
WRONG = [
    ("network request", False, '<img src="http://SERVER/a.png">'),
    ("console error", False, "<script>console.error('no')</script>"),
    ("console error", False, "<script>missing()</script>"),
    ("broken link", False, '<a href="missing.html">a</a>'),
    ("broken anchor", False, '<a href="#missing">a</a>'),
    ("broken image", False, '<img src="wrong.svg">'),
    ("broken image", True, '<a href="wrong.svg">a</a>'),
    ("unconverted maths", False, "<p>$x^2$</p>"),
    ("zero-sized maths", False, "<math></math>"),
    ("text leaves its plot", True, '<svg><text x="290" y="20">too long</text></svg>'),
    ("horizontal overflow", False, '<details><p style="width: 600px">a</p></details>'),
    ("script or injected element", True, "<script></script>"),
    ("script or injected element", True, "<p>a <b>name</b></p>"),
    ("script or injected element", True, '<p onclick="">a</p>'),
]
RIGHT = '<p id="a"><a href="#a">$5</a><code>$x$</code></p><svg><text y="20">a</text></svg>'


def self_test(browser: Browser) -> Iterator[str]:
    """Each fault that a wrong page gets away with, and any that a right page is accused of."""
    with tempfile.TemporaryDirectory() as directory, socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{server.getsockname()[1]}"
        Path(directory, "wrong.svg").write_text("<svg><text>&</svg>")

        def faults(name: str, body: str, is_report: bool) -> list[str]:
            file = Path(directory, f"{name}.html")
            body = body.replace("SERVER", address)
            file.write_text(f"<!doctype html><main>{body}</main>")
            return list(check(browser, [file], is_report))

        for is_report in (True, False):
            yield from faults("right", RIGHT, is_report)
        for number, (kind, is_report, body) in enumerate(WRONG):
            if any(f": {kind}: " in f for f in faults(str(number), body, is_report)):
                print(f"caught {kind}: {body}")
            else:
                yield f"missed {kind}: {body}"


def main() -> str | None:
    """Runs the command line, and returns what went wrong."""
    chromium = shutil.which("chromium")
    if chromium is None:
        return "chromium is not on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        match sys.argv[1:]:
            case ["report", file] if Path(file).is_file():
                faults = check(browser, [Path(file).resolve()], True)
            case ["manual", site] if Path(site, "index.html").is_file():
                faults = check(browser, manual_pages(Path(site).resolve()), False)
            case ["report" | "manual" as kind, path]:
                return f"there is no {kind} at {path}"
            case ["self-test"]:
                faults = self_test(browser)
            case _:
                return __doc__
        return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main())
