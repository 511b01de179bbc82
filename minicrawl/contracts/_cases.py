"""Each check of a contract is a test case, so that ``unittest`` can count and show it."""

from __future__ import annotations

from collections.abc import Callable
from inspect import iscoroutine
from typing import Any
from unittest import TestCase, TestResult

from twisted.python.failure import Failure

from minicrawl._log import exc_info_of


class Case(TestCase):
    """``subject`` is a spider's name, and usually one of its methods."""

    def __init__(self, subject: str, stage: str) -> None:
        super().__init__()
        self._label = f"{subject} ({stage})"

    @classmethod
    def of(cls, method: Any, stage: str) -> Case:
        return cls(f"[{method.__self__.name}] {method.__name__}", stage)

    def __str__(self) -> str:
        return self._label

    def shortDescription(self) -> None:
        return None

    def id(self) -> str:
        return self._label


def run_check(case: TestCase, results: TestResult, check: Callable[[Any], Any], value: Any) -> None:
    results.startTest(case)
    try:
        outcome = check(value)
        if iscoroutine(outcome):
            outcome.close()
            raise TypeError(f"{check.__qualname__} is never awaited. Make it a plain method.")
    except AssertionError as failure:
        results.addFailure(case, exc_info_of(failure))
    except Exception as error:
        add_error(case, results, error)
    else:
        results.addSuccess(case)
    results.stopTest(case)


def add_error(case: TestCase, results: TestResult, error: Failure | BaseException) -> None:
    results.addError(case, exc_info_of(error))
