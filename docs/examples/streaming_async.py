import asyncio
from contextlib import aclosing

from by_origin import ByOriginSpider

import minicrawl


async def first_tea(origin):
    async with aclosing(minicrawl.crawl(ByOriginSpider, origin=origin)) as teas:
        async for tea in teas:
            return tea["name"]
    return None


print(asyncio.run(first_tea("Taiwan")))
