"""The spider's attributes are alike in all processes, or the log says which are not."""

import pytest

READ = """
def page(self, response):
    yield {"value": self.value}
"""


def values(result):
    assert result.returncode == 0, result.stderr
    return [item["value"] for item in result.items]


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        ("value = {}", "self.value['a'] = 1", {"a": 1}),
        ("value = {'a': {}}", "self.value['a']['b'] = [1]", {"a": {"b": [1]}}),
        (
            "value = __import__('collections').defaultdict(lambda: 0)",
            "self.value['a'] += 1",
            {"a": 1},
        ),
        ("value = None", "type(self).value = 1", 1),
        ("def __init__(self):\n    self.value = [1]", "self.value.append(2)", [1, 2]),
    ],
)
def test_what_the_start_changes_inside_a_collection_reaches_the_workers(run, before, change, after):
    start = f"""
def start_requests(self):
    {change}
    for n in range(4):
        yield Request(f"{{self.start_urls[0]}}page?{{n}}", self.page)
"""
    result = run(before + start + READ)
    assert values(result) == [after] * 4
    assert "WARNING" not in result.stderr


def test_each_start_request_finds_its_own_entry_in_a_growing_dict(run):
    result = run("""
        table = {}

        def start_requests(self):
            for n in range(100):
                self.table[url := f"{self.start_urls[0]}page?{n}"] = n
                yield Request(url)

        def parse(self, response):
            yield {"value": self.table[response.url]}
    """)
    assert sorted(values(result)) == list(range(100))


@pytest.mark.parametrize("value", ["granted", {"Authorization": "granted"}, 40])
def test_what_a_callback_assigns_is_there_for_its_requests(run, value):
    login = f"""
value = None

def parse(self, response):
    self.value = {value!r}
    yield from response.follow_all(css="a", callback=self.page)
"""
    result = run(login + READ)
    assert values(result) == [value] * 40
    assert "WARNING" not in result.stderr


@pytest.mark.parametrize(
    ("first", "change"), [("0", "self.kept += 1"), ("set()", "self.kept.add(response.url)")]
)
def test_what_each_worker_adds_to_is_named_in_one_warning(run, first, change):
    result = run(f"""
        kept = {first}

        def parse(self, response):
            {change}
            yield {{}}
            yield from response.follow_all(css="a")
    """)
    assert result.stderr.count("WARNING: ") == 1, result.stderr
    assert "spider.kept was changed in a worker" in result.stderr


def test_what_a_pipeline_sets_on_opening_is_copied_or_named(run):
    pipeline = """
        class Prepare:
            def open_spider(self, spider):
                spider.value = "prepared"
                spider.pipeline = self
    """
    body = "custom_settings = {'ITEM_PIPELINES': {Prepare: 1}}" + READ + "parse = page"
    result = run(body, before=pipeline)
    assert values(result) == ["prepared"]
    assert result.stderr.count("spider.pipeline was set in the parent, and cannot be copied") == 1
