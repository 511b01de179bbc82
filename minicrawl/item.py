"""Items with a declared set of fields."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Iterator, KeysView, MutableMapping
from copy import deepcopy
from pprint import pformat
from typing import Any, NoReturn, TypeVar

from itemadapter import ItemAdapter
from itemadapter.adapter import ScrapyItemAdapter

__all__ = ["Field", "Item", "ItemMeta"]

ItemT = TypeVar("ItemT", bound="Item")


class Field(dict[str, Any]):
    """Declares a field. Its keys are for the components that read them, such as ``serializer``."""


class ItemMeta(ABCMeta):
    """Moves the ``Field`` attributes of a class and its bases into ``fields``."""

    def __new__(
        mcs, name: str, bases: tuple[type, ...], attrs: dict[str, Any], **kwargs: Any
    ) -> ItemMeta:
        own = {key: value for key, value in attrs.items() if isinstance(value, Field)}
        rest = {key: value for key, value in attrs.items() if key not in own}
        rest["_own_fields"] = {**attrs.get("fields", {}), **own}
        cls = super().__new__(mcs, name, bases, rest, **kwargs)
        fields: dict[str, Field] = {}
        for base in reversed(cls.__mro__):
            fields.update(vars(base).get("_own_fields", {}))
        cls.fields = fields  # type: ignore[attr-defined]
        return cls


class Item(MutableMapping[str, Any], metaclass=ItemMeta):
    """A mapping that refuses keys which are not declared as fields."""

    fields: dict[str, Field]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._values: dict[str, Any] = {}
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self.fields:
            raise KeyError(f"{type(self).__name__} has no field {key}. Declare {key} = Field().")
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        del self._values[key]

    def __getattr__(self, name: str) -> NoReturn:
        if name in self.fields:
            raise AttributeError(f"{name} is a field: read it as item[{name!r}]")
        raise AttributeError(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"Set a field as item[{name!r}] = {value!r}")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    __hash__ = object.__hash__

    def keys(self) -> KeysView[str]:
        return self._values.keys()

    def __repr__(self) -> str:
        return pformat(dict(self))

    def copy(self: ItemT) -> ItemT:
        return type(self)(self)

    def deepcopy(self: ItemT) -> ItemT:
        return deepcopy(self)


class _Adapter(ScrapyItemAdapter):
    @classmethod
    def is_item(cls, item: Any) -> bool:
        return isinstance(item, Item)

    @classmethod
    def is_item_class(cls, item_class: type) -> bool:
        return issubclass(item_class, Item)


ItemAdapter.ADAPTER_CLASSES.appendleft(_Adapter)  # type: ignore[attr-defined]
