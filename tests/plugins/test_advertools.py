import json

from tests.support import cli, programs


def test_its_crawls_run_through_the_scrapy_on_the_path(catalogue, tmp_path):
    cli.write(
        tmp_path / "audit.py",
        f"""
        import advertools

        advertools.crawl(
            "{catalogue.url()}", "pages.jl", follow_links=True, css_selectors={{"tea": "h1::text"}},
            allowed_domains=["127.0.0.1"],
        )
        advertools.crawl_headers(["{catalogue.url("/a")}", "{catalogue.url("/gone")}"], "heads.jl")
        """,
    )
    done = programs.run(*programs.EXEC, "python", "audit.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "[minicrawl." in done.stderr
    pages, heads = (
        [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]
        for name in ("pages.jl", "heads.jl")
    )
    assert sorted(page.get("tea") or "" for page in pages) == ["", "a", "b", "c"], done.stderr
    assert sorted(head["status"] for head in heads) == [200, 404]
