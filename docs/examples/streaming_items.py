from by_origin import ByOriginSpider

import minicrawl

for origin in ("China", "Kenya"):
    for tea in minicrawl.crawl(ByOriginSpider, origin=origin, settings={"DOWNLOAD_TIMEOUT": 10}):
        print(origin, tea["name"])
