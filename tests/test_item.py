import pickle

import pytest
from itemadapter import ItemAdapter

from minicrawl import Field, Item
from tests.support.libraries import needs


class Product(Item):
    title = Field(serializer=str)
    tags = Field()


class Book(Product):
    title = Field(required=True)
    copy = Field()


def test_fields_are_inherited_in_order():
    assert list(Book.fields.items()) == [("title", {"required": True}), ("tags", {}), ("copy", {})]
    assert list(Product.fields) == ["title", "tags"]


def test_only_fields_can_be_set_and_only_as_keys():
    book = Book(title="Emma")
    with pytest.raises(KeyError, match="price"):
        book["price"] = 1
    with pytest.raises(AttributeError, match=r"item\['title'\]"):
        _ = book.title
    with pytest.raises(AttributeError, match=r"item\['title'\]"):
        book.title = "Persuasion"
    assert book == {"title": "Emma"}


def test_copies():
    book = Book(tags=["old"])
    assert book.copy()["tags"] is book["tags"]
    assert book.deepcopy()["tags"] is not book["tags"]
    assert book.deepcopy() == pickle.loads(pickle.dumps(book)) == book


def test_itemadapter_knows_items():
    adapter = ItemAdapter(Product(title=Book(title="Emma")))
    assert adapter.asdict() == {"title": {"title": "Emma"}}
    assert list(adapter.field_names()) == ["title", "tags"]
    assert adapter.get_field_meta("title") == {"serializer": str}


@needs("itemadapter", "0.12", "makes no JSON schema")
def test_itemadapter_makes_a_schema_of_an_item():
    assert list(ItemAdapter.get_json_schema(Product)["properties"]) == ["title", "tags"]
