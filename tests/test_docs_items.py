"""The manual's examples of rules, loaders and files."""

from tests.test_docs import examples, run_spider, shop_url  # noqa: F401


def test_the_rules(examples):  # noqa: F811
    items, _ = run_spider(examples, "by_rules.py")
    assert len({item["name"] for item in items}) == 9


def test_the_loader(examples):  # noqa: F811
    assert run_spider(examples, "loading_items.py")[0] == [{"name": "Sencha", "euros": "8.00"}]


def test_the_files(examples):  # noqa: F811
    items, _ = run_spider(examples, "named_files.py")
    assert [len(item["files"]) for item in items] == [1, 1, 1]
    assert "<h1>Bìluóchūn" in (examples / "saved/teas/Bìluóchūn.html").read_text("utf-8")
