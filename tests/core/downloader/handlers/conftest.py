import pytest

from tests.support.wire import DEFAULT, TREQ, LoopbackNames


@pytest.fixture(params=[DEFAULT, TREQ], ids=["default", "treq"])
def handler(request):
    return request.param


@pytest.fixture(autouse=True)
def names():
    with LoopbackNames() as resolver:
        yield resolver
