import gc
import os
import zlib

import pytest
from browsers import (
    CHROMIUM,
    FIREFOX,
    HALL,
    chromium_tabs,
    firefox_tabs,
    launch_chromium,
    running_firefox,
)
from hypothesis import settings
from playwright.sync_api import sync_playwright

from tinygrad_edu import nn

os.environ["MPLBACKEND"] = "agg"
os.environ["OMP_NUM_THREADS"] = "1"  # for the demos' processes: each core has a worker already
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The collector need not look through all the tests and libraries again and again."""
    gc.freeze()


@pytest.fixture
def mazur():
    """Matt Mazur's 2-2-2 network (2015), with his input and target."""
    model = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
    model.load_state_dict(
        {
            "layers.0.weight": [[0.15, 0.2], [0.25, 0.3]],
            "layers.0.bias": [0.35, 0.35],
            "layers.1.weight": [[0.4, 0.45], [0.5, 0.55]],
            "layers.1.bias": [0.6, 0.6],
        }
    )
    return model, [0.05, 0.1], [0.01, 0.99]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    if not FIREFOX:
        pytest.skip("needs firefox")
    with running_firefox(tmp_path_factory.mktemp("firefox")) as running:
        yield running


@pytest.fixture(params=["chromium", "firefox"])
def open_page(request, tmp_path):
    """Opens HTML in a new tab, and gives its `browsers.Tab`. The same HTML has the same address."""
    if request.param == "chromium":
        tabs = chromium_tabs(request.getfixturevalue("browser"))
    else:
        tabs = firefox_tabs(request.getfixturevalue("firefox"))

    with tabs as new_tab:

        def open_in_new_tab(content, size=HALL, hash=""):
            path = tmp_path / f"page-{zlib.crc32(content.encode()):x}.html"
            path.write_text(content, encoding="utf-8")
            tab = new_tab()
            tab.resize(*size)
            tab.goto(path.as_uri() + hash)
            return tab

        yield open_in_new_tab


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page. Afterwards, it must have logged nothing and fetched nothing but itself."""
    noise, pages = [], []

    def open_page(content, **options):
        (path := tmp_path / "page.html").write_text(content, encoding="utf-8")
        pages.append(page := browser.new_page(**options))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, noise.append)
        page.on(
            "request",
            lambda request: request.url.partition("#")[0] == path.as_uri() or noise.append(request),
        )
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not noise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so there a skip means that something went untested."""
    report = yield
    is_excused = "shared folder" in str(report.longrepr)
    if report.skipped and os.environ.get("TESTS_MUST_RUN") and not is_excused:
        report.outcome = "failed"
    return report


@pytest.fixture
def no_replay(monkeypatch):
    """Forbid native code to hand work to eager mode, which would hide a fault in the kernels."""
    from tinygrad_edu.native import jitted
    from tinygrad_edu.training import eager

    def refuse(*_):
        pytest.fail("native code fell back on eager mode")

    monkeypatch.setattr(jitted.Jitted, "_eager", refuse)
    monkeypatch.setattr(eager.EagerStepper, "_forward_and_backward", refuse)
