"""Chromium, driven by Playwright."""

import contextlib
import shutil
from pathlib import Path

from .tab import Tab

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)

# Chromium heeds only the last list of features, so this one repeats what we need of Playwright's.
_UNWANTED_FEATURES = [
    # These reach for the network.
    *("MediaRouter", "OptimizationHints", "NetworkTimeServiceQuerying", "AimEnabled"),
    # These get in the way of a test that drives the page.
    *("PaintHolding", "SuppressFullscreenFromUnfocusedView", "DestroyProfileOnBrowserClose"),
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    # The address bar's pop-ups are web pages, which cost each window more than the page we test.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup"),
]


def launch_chromium(playwright):
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    flags += ["--disable-gpu", "--disable-software-rasterizer"]
    flags.append("--disable-features=" + ",".join(_UNWANTED_FEATURES))
    return playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


class ChromiumTab(Tab):
    """Playwright's own page is `self.page`."""

    browser = "chromium"

    def __init__(self, context, logged):
        self.page = self._frame = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            self.page.on(event, logged.append)

    def goto(self, url):
        self.page.goto(url)
        self.settle()

    def reload(self):
        self.page.reload()
        self.settle()

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})
        self.wait_for(f"innerWidth === {width} && innerHeight === {height}")
        self.settle()

    def bring_to_front(self):
        self.page.bring_to_front()

    def enter_frame(self):
        """From now on, look into the page's first frame, which must be at its top left."""
        self._frame = self.page.frames[1]

    def screenshot(self, path):
        self.page.screenshot(path=path)

    def upload(self, selector, path):
        self._frame.set_input_files(selector, path)

    def download(self, selector):
        """Clicks, and gives the path of the file that this downloads."""
        with self.page.expect_download() as download:
            self.click(selector)
        path = Path(download.value.path())
        return path.replace(path.with_name(download.value.suggested_filename))

    def _run(self, code):
        return self._frame.evaluate(code)

    def _drag(self, points):
        self.page.mouse.move(*points[0])
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*point)
        self.page.mouse.up()

    def _tap(self, x, y):
        session = self.page.context.new_cdp_session(self.page)
        for kind, points in [("touchStart", [{"x": x, "y": y}]), ("touchEnd", [])]:
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def _press(self, chords):
        for chord in chords:
            if chord[-1].isascii():
                self.page.keyboard.press("+".join(chord))
            else:
                self.page.keyboard.insert_text(chord[-1])


@contextlib.contextmanager
def chromium_tabs(browser):
    """Gives a maker of tabs that share one fresh storage. They must log and fetch nothing."""
    logged = []

    def on_request(request):
        if not request.is_navigation_request():
            logged.append(request)

    with browser.new_context() as context:
        context.on("request", on_request)
        yield lambda: ChromiumTab(context, logged)
    assert not logged
