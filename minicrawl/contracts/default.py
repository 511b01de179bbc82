"""The contracts that every project has."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any, ClassVar

from itemadapter import ItemAdapter

from minicrawl.contracts import Contract
from minicrawl.exceptions import ConfigurationError, ContractFail
from minicrawl.http import Request
from minicrawl.spiders._output import is_item

__all__ = [
    "BodyContract",
    "CallbackKeywordArgumentsContract",
    "CookieContract",
    "HeaderContract",
    "MetadataContract",
    "MethodContract",
    "ReturnsContract",
    "ScrapesContract",
    "UrlContract",
]


class UrlContract(Contract):
    name = "url"

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        args["url"] = _first_word(self, "https://example.com/")
        return args


class MethodContract(Contract):
    name = "method"

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        args["method"] = _first_word(self, "POST")
        return args


class BodyContract(Contract):
    name = "body"

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        args["body"] = " ".join(self.args)
        return args


class HeaderContract(Contract):
    name = "header"

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        pair = {_first_word(self, "NAME VALUE"): " ".join(self.args[1:])}
        args["headers"] = {**(args.get("headers") or {}), **pair}
        return args


class CookieContract(Contract):
    name = "cookie"

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        pair = {_first_word(self, "NAME VALUE"): " ".join(self.args[1:])}
        args["cookies"] = {**(args.get("cookies") or {}), **pair}
        return args


class CallbackKeywordArgumentsContract(Contract):
    name = "cb_kwargs"

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        args["cb_kwargs"] = _json_object(self)
        return args


class MetadataContract(Contract):
    name = "meta"

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        args["meta"] = _json_object(self)
        return args


def _is_request(value: object) -> bool:
    return isinstance(value, Request)


class ReturnsContract(Contract):
    """``@returns items|requests [LEAST [MOST]]``. Without numbers, at least one."""

    name = "returns"
    object_type_verifiers: ClassVar[dict[str, Callable[[Any], bool]]] = {
        "item": is_item,
        "items": is_item,
        "request": _is_request,
        "requests": _is_request,
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.obj_name = self.args[0] if self.args else ""
        bounds = self.args[1:]
        are_counts = len(bounds) <= 2 and all(str(each).isdecimal() for each in bounds)
        if self.obj_name not in self.object_type_verifiers or not are_counts:
            raise _misused(self, "items 1 20, or @returns requests 0")
        self.obj_type_verifier = self.object_type_verifiers[self.obj_name]
        self.min_bound = int(bounds[0]) if bounds else 1
        self.max_bound = int(bounds[1]) if len(bounds) == 2 else math.inf

    def post_process(self, output: list[Any]) -> None:
        count = sum(1 for each in output if self.obj_type_verifier(each))
        if count < self.min_bound:
            raise ContractFail(f"{self.obj_name}: got {count}, but the least is {self.min_bound}")
        if count > self.max_bound:
            raise ContractFail(f"{self.obj_name}: got {count}, but the most is {self.max_bound}")


class ScrapesContract(Contract):
    """``@scrapes FIELD...``: every item has them all."""

    name = "scrapes"

    def post_process(self, output: list[Any]) -> None:
        for number, item in enumerate(filter(is_item, output), 1):
            fields = ItemAdapter(item)
            if absent := [name for name in self.args if name and name not in fields]:
                raise ContractFail(f"Item {number} lacks {', '.join(absent)}")


def _first_word(contract: Contract, example: str) -> Any:
    if not any(contract.args):
        raise _misused(contract, example)
    return contract.args[0]


def _json_object(contract: Contract) -> dict[str, Any]:
    try:
        value = json.loads(" ".join(contract.args))
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise _misused(contract, '{"page": 2}, in JSON and on one line')
    return value


def _misused(contract: Contract, example: str) -> ConfigurationError:
    written = " ".join([f"@{contract.name}", *map(str, contract.args)]).strip()
    return ConfigurationError(f"Cannot read `{written}`. Write it as @{contract.name} {example}.")
