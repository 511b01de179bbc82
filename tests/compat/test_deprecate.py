import warnings
from abc import ABC

import pytest
from scrapy.exceptions import ScrapyDeprecationWarning
from scrapy.utils import deprecate


class Kettle(ABC):  # noqa: B024
    def __init__(self, litres=1):
        self.litres = litres

    def boil(self):
        return "hot"


def test_an_old_class_warns_once_of_subclasses_and_each_time_it_is_built():
    pot = deprecate.create_deprecated_class("Pot", Kettle, {"lid": True})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")

        class Small(pot): ...

        class Large(pot): ...

        Small()
        assert (pot(2).litres, pot().lid) == (2, True)
    assert ["Small" in str(each.message) for each in caught] == [True, False, False]
    assert all("Kettle" in str(each.message) for each in caught)
    assert {(each.category, each.filename) for each in caught[1:]} == {
        (ScrapyDeprecationWarning, __file__)
    }


@pytest.mark.filterwarnings("ignore")
def test_an_old_class_counts_the_new_one_as_its_own():
    pot = deprecate.create_deprecated_class("Pot", Kettle)

    class Small(pot): ...

    assert isinstance(Kettle(), pot) and isinstance(Small(), pot) and issubclass(Kettle, pot)
    assert not isinstance(Kettle(), Small) and not issubclass(int, pot)


def test_an_old_class_warns_in_the_words_that_it_is_given():
    pot = deprecate.create_deprecated_class(
        "Pot",
        Kettle,
        warn_category=FutureWarning,
        warn_once=False,
        old_class_path="shop.Pot",
        new_class_path="shop.Kettle",
        subclass_warn_message="{old} > {new}",
    )
    for _ in range(2):
        with pytest.warns(FutureWarning, match=r"^shop\.Pot > shop\.Kettle$"):
            type(pot)("Small", (pot,), {})


def test_a_path_is_renamed_by_the_rules(monkeypatch):
    monkeypatch.setattr(deprecate, "DEPRECATION_RULES", [("shop.old.", "shop.")])
    with pytest.warns(ScrapyDeprecationWarning, match=r"shop\.Kettle"):
        assert deprecate.update_classpath("shop.old.Kettle") == "shop.Kettle"
    assert [deprecate.update_classpath(each) for each in ("a.B", Kettle)] == ["a.B", Kettle]


def test_an_old_attribute_names_the_new_one():
    with pytest.warns(ScrapyDeprecationWarning, match=r"Kettle\.size.*Kettle\.litres"):
        deprecate.attribute(Kettle(), "size", "litres")


def test_what_a_subclass_overrides_and_requires():
    class Whistling(Kettle):
        def boil(self, note, loud=True): ...

    assert deprecate.method_is_overridden(Whistling, Kettle, "boil")
    assert not deprecate.method_is_overridden(Whistling, Kettle, "__init__")
    required = [deprecate.argument_is_required(Whistling.boil, n) for n in ("note", "loud", "x")]
    assert required == [True, False, False]
