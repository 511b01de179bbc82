import gc

from scrapy.utils import datatypes
from scrapy.utils.python import MutableChain


class Cup: ...


def test_a_caseless_dict_keeps_its_keys_in_lower_case():
    prices = datatypes.CaselessDict({"Tea": 1})
    prices.update([("MILK", 2)])
    assert prices.setdefault("Sugar", def_val=3) == 3
    assert prices == {"tea": 1, "milk": 2, "sugar": 3}
    assert (prices["TEA"], prices.get("Rum", def_val=0), prices.has_key("Milk")) == (1, 0, True)
    del prices["SUGAR"]
    assert (prices.pop("Milk"), prices.copy()["TEA"], "Milk" in prices) == (2, 1, False)
    assert datatypes.CaselessDict.fromkeys(keys=["A"], value=1) == {"a": 1}


def test_a_local_cache_forgets_the_oldest():
    cache = datatypes.LocalCache(2)
    for number in range(3):
        cache[number] = number
    assert list(cache) == [1, 2]


def test_a_weak_cache_forgets_the_oldest_and_the_dead():
    cache, cups = datatypes.LocalWeakReferencedCache(2), [Cup(), Cup(), Cup()]
    for number in range(3):
        cache[cups[number]] = number
    assert [cache[cups[0]], cache[cups[2]], cache[5]] == [None, 2, None]
    cups.pop()
    gc.collect()
    assert len(cache) == 1


def test_all_but_a_sequence():
    others = datatypes.SequenceExclude(range(300, 400))
    assert (200 in others, 302 in others) == (True, False)


def test_a_chain_grows_while_it_is_read():
    chain = MutableChain([1], [2])
    assert next(chain) == 1
    chain.extend([3], [4])
    assert list(chain) == [2, 3, 4]
