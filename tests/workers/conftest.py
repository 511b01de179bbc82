import pytest

from tests.support.scripted import Runner


@pytest.fixture
def run(site, tmp_path):
    site["/"] = "".join(f'<a href="/page?{n}">' for n in range(40))
    site["/page"] = '<a href="/page?0"><a href="/page?1">'
    return Runner(site, tmp_path)
