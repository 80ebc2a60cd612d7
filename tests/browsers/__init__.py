"""Real browsers for the tests of any page. `Tab` is one interface to Chromium and to Firefox.

The fixture `open_page(html, size=(1280, 720), hash="")` gives a `Tab`, once in each browser.
"""

from .chromium import CHROMIUM, chromium_tabs, launch_chromium
from .contrast import LEAST_CONTRAST
from .firefox import FIREFOX, firefox_tabs, running_firefox
from .tab import HALL, PHONE, PHONE_WITH_KEYBOARD

__all__ = [
    "CHROMIUM",
    "FIREFOX",
    "HALL",
    "LEAST_CONTRAST",
    "PHONE",
    "PHONE_WITH_KEYBOARD",
    "chromium_tabs",
    "firefox_tabs",
    "launch_chromium",
    "running_firefox",
]
