"""Requests that send and ask for JSON."""

from __future__ import annotations

import json
import warnings
from typing import Any

from minicrawl.http.request import Request

__all__ = ["JsonRequest"]


class JsonRequest(Request):
    """Sends *data* as JSON, by POST unless another method is given."""

    attributes = (*Request.attributes, "dumps_kwargs")

    def __init__(
        self,
        *args: Any,
        data: Any = None,
        dumps_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self._dumps_kwargs = {"sort_keys": True, **(dumps_kwargs or {})}
        if data is not None:
            if kwargs.get("body") is not None:
                warnings.warn("JsonRequest got both body and data, and ignores data", stacklevel=2)
            else:
                kwargs["body"] = self._dumps(data)
                if len(args) < 3:
                    kwargs.setdefault("method", "POST")
        super().__init__(*args, **kwargs)
        self.headers.setdefault(b"Content-Type", b"application/json")
        self.headers.setdefault(b"Accept", b"application/json, text/javascript, */*; q=0.01")

    @property
    def dumps_kwargs(self) -> dict[str, Any]:
        return self._dumps_kwargs

    def replace(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("data") is not None:
            kwargs.setdefault("body", None)
        return super().replace(*args, **kwargs)

    def _dumps(self, data: Any) -> str:
        return json.dumps(data, **self._dumps_kwargs)
