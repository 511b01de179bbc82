"""Crawl for the sake of a files or images pipeline."""

from hashlib import sha1

from tests.support.crawling import crawl, spider


def digest(url):
    return sha1(url.encode()).hexdigest()


def stored(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


async def pass_through(pipeline, items, **settings):
    emitter = spider(start_urls=["data:,"], parse=lambda self, response: iter(items))
    return await crawl(emitter, {"ITEM_PIPELINES": {pipeline: 1}, "RETRY_TIMES": 0, **settings})
