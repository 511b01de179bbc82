from __future__ import annotations

import asyncio
import os
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import SkipTest, TestCase

import minicrawl
from minicrawl._async.reactor import get_reactor
from minicrawl.compat.utils.boto import is_botocore_available
from minicrawl.spiders import Spider
from minicrawl.utils.test import *


class TestSpider(Spider):
    __test__ = False  # A test module that imports it has not gained a test.
    name = "test"


def get_pythonpath() -> str:
    """A PYTHONPATH on which a child process finds this very package."""
    folder = Path(minicrawl.__file__).parent.parent
    return os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])


def get_testenv() -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": get_pythonpath()}


def skip_if_no_boto() -> None:
    if not is_botocore_available():
        raise SkipTest("botocore is not installed")


def assert_samelines(testcase: TestCase, text1: str, text2: str, msg: str | None = None) -> None:
    testcase.assertEqual(text1.splitlines(), text2.splitlines(), msg)


async def get_from_asyncio_queue(value: Any) -> Any:
    """The value, by way of something that needs asyncio's event loop."""
    return await asyncio.create_task(asyncio.sleep(0, value))


def get_web_client_agent_req(url: str) -> Any:
    reactor = get_reactor()
    return import_module("twisted.web.client").Agent(reactor).request(b"GET", url.encode())
