from __future__ import annotations

from typing import Any

from minicrawl.utils.iterators import *


def xmliter(obj: Any, nodename: str) -> Any:
    return xmliter_lxml(obj, nodename)
