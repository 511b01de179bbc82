"""Finds a browser that is installed."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_MAC = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
_WINDOWS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")
_WINDOWS_FOLDERS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")


def installed_browser() -> str | None:
    folders = list(filter(None, map(os.environ.get, _WINDOWS_FOLDERS)))
    windows = [str(Path(folder, name)) for name in _WINDOWS for folder in folders]
    return next(filter(None, map(shutil.which, (*_NAMES, *_MAC, *windows))), None)
