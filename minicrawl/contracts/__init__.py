"""Contracts: lines such as ``@returns items 1`` in a callback's docstring, run by ``check``."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, cast
from unittest import TestResult

from twisted.python.failure import Failure

from minicrawl._async.coroutines import as_async, is_async, is_pending
from minicrawl.contracts._cases import Case, add_error, run_check
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import Request, Response
from minicrawl.spiders import Spider
from minicrawl.spiders._output import as_stream

__all__ = ["Contract", "ContractsManager"]

_CLAUSE = re.compile(r"^[ \t]*@(\w+)(.*)", re.MULTILINE)


class Contract:
    """A subclass has a ``name``, and may have ``pre_process`` and ``post_process``."""

    name: str
    request_cls: type[Request] | None = None

    def __init__(self, method: Callable[..., Any], *args: Any) -> None:
        self.args = args
        self.testcase_pre = Case.of(method, f"@{self.name} pre-hook")
        self.testcase_post = Case.of(method, f"@{self.name} post-hook")

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        """Gives the keyword arguments to build the request with."""
        return args

    def add_pre_hook(self, request: Request, results: TestResult) -> Request:
        check = getattr(self, "pre_process", None)
        if check is None:
            return request
        callback: Any = request.callback

        @wraps(callback)
        def check_response(response: Response, **kwargs: Any) -> Any:
            run_check(self.testcase_pre, results, check, response)
            return _with_output(callback(response, **kwargs), lambda output: None)

        request.callback = check_response
        return request

    def add_post_hook(self, request: Request, results: TestResult) -> Request:
        check = getattr(self, "post_process", None)
        if check is None:
            return request
        callback: Any = request.callback

        @wraps(callback)
        def check_output(response: Response, **kwargs: Any) -> Any:
            return _with_output(
                callback(response, **kwargs),
                lambda output: run_check(self.testcase_post, results, check, output),
            )

        request.callback = check_output
        return request


class ContractsManager:
    """Turns a spider's docstrings into requests, whose callbacks report to a ``TestResult``."""

    contracts: dict[str, type[Contract]] = {}

    def __init__(self, contracts: Iterable[type[Contract]]) -> None:
        self.contracts = dict(self.contracts)
        self._unanswered: list[Callable[..., Any]] = []
        for contract in contracts:
            if not getattr(contract, "name", None):
                raise ConfigurationError(
                    f"The contract {contract.__name__} has no name. Give it a name attribute."
                )
            self.contracts[contract.name] = contract

    def tested_methods_from_spidercls(self, spidercls: type[Spider]) -> list[str]:
        return [
            name
            for name, member in inspect.getmembers(spidercls, inspect.isroutine)
            if _CLAUSE.search(member.__doc__ or "")
        ]

    def extract_contracts(self, method: Callable[..., Any]) -> list[Contract]:
        contracts = []
        for name, words in _CLAUSE.findall(method.__doc__ or ""):
            if name not in self.contracts:
                known = ", ".join(f"@{each}" for each in sorted(self.contracts))
                raise ConfigurationError(
                    f"There is no contract @{name}. Use one of {known}, "
                    "or add yours to SPIDER_CONTRACTS."
                )
            contracts.append(self.contracts[name](method, *(words.split() or [""])))
        return contracts

    def from_spider(self, spider: Spider, results: TestResult) -> list[Request | None]:
        requests = []
        for name in self.tested_methods_from_spidercls(type(spider)):
            try:
                requests.append(self.from_method(getattr(spider, name), results))
            except Exception as error:
                add_error(Case(f"[{spider.name}] {name}", "contract"), results, error)
        return requests

    def from_method(self, method: Callable[..., Any], results: TestResult) -> Request | None:
        """None if no contract gives a URL."""
        contracts = self.extract_contracts(method)
        request_cls = next((c.request_cls for c in reversed(contracts) if c.request_cls), Request)
        # Several callbacks may be tried on one page.
        arguments = {**_defaults(request_cls), "callback": method, "dont_filter": True}
        for contract in contracts:
            arguments = contract.adjust_request_args(arguments)
        if not contracts or "url" not in arguments:
            return None
        request = request_cls(**arguments)
        # The last to wrap is the first to see the response, and the last to see the output.
        for contract in reversed(contracts):
            request = contract.add_pre_hook(request, results)
        for contract in contracts:
            request = contract.add_post_hook(request, results)
        self._end_here(request, method, results)
        return request

    def report_unanswered(self, results: TestResult) -> None:
        """After the crawls: a request that met neither callback nor errback has not passed."""
        while self._unanswered:
            error = RuntimeError("The callback was never called. -L DEBUG shows why.")
            add_error(Case.of(self._unanswered.pop(0), "request"), results, error)

    def _end_here(self, request: Request, method: Callable[..., Any], results: TestResult) -> None:
        """Nothing that the callback gives is crawled or stored, and what it raises is reported."""
        callback: Any = request.callback
        self._unanswered.append(method)

        def note_answer() -> None:
            if method in self._unanswered:
                self._unanswered.remove(method)

        async def finish(pending: Any) -> None:
            try:
                await pending
            except Exception as error:
                add_error(Case.of(method, "callback"), results, error)

        @wraps(callback)
        def call(response: Response, **kwargs: Any) -> Any:
            note_answer()
            try:
                output = _with_output(callback(response, **kwargs), lambda output: None)
            except Exception as error:
                add_error(Case.of(method, "callback"), results, error)
                return None
            return finish(output) if is_pending(output) else None

        def fail(failure: Failure) -> None:
            note_answer()
            add_error(Case.of(method, "errback"), results, failure)

        request.callback = call
        request.errback = fail


def _with_output(result: Any, use: Callable[[list[Any]], None]) -> Any:
    """Pass all of a callback's output to ``use``. Gives that list, or a coroutine that does."""
    if is_pending(result) or is_async(result):
        return _with_async_output(result, use)
    output = list(cast(Iterable[Any], as_stream(result)))
    use(output)
    return output


async def _with_async_output(result: Any, use: Callable[[list[Any]], None]) -> list[Any]:
    stream = as_stream(await result if is_pending(result) else result)
    output = [each async for each in as_async(stream)]
    use(output)
    return output


def _defaults(request_cls: type[Request]) -> dict[str, Any]:
    parameters = inspect.signature(request_cls.__init__).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}
