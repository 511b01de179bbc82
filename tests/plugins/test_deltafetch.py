def test_a_second_crawl_fetches_only_new_products(project, catalogue):
    project.configure(
        SPIDER_MIDDLEWARES={"scrapy_deltafetch.DeltaFetch": 100}, DELTAFETCH_ENABLED=True
    )
    assert sorted(item["name"] for item in project.crawl("teas")) == ["a", "b", "c"]
    assert list(project.folder.glob(".scrapy/deltafetch/teas.db*"))

    catalogue["/"] = '<a href="/a">old</a><a href="/d">new</a>'
    catalogue["/d"] = "<h1>d</h1>"
    catalogue.visits.clear()
    assert project.crawl("teas") == [{"name": "d"}]
    assert catalogue.targets == ["/", "/d"]
    assert "'deltafetch/skipped': 1" in project.log

    assert len(project.crawl("teas", "-a", "deltafetch_reset=1")) == 2
