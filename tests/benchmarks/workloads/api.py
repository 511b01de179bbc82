"""A JSON API: small replies and little parsing, so the cost of a request itself shows."""

from _common import Base, prose

PER_PAGE = 100


class Workload(Base):
    name = "api"
    size = 20_000

    def site(self):
        starts = range(0, self.size, PER_PAGE)
        yield "/", {"links": [f"/records?from={start}" for start in starts]}
        for start in starts:
            ids = range(start, min(start + PER_PAGE, self.size))
            yield f"/records?from={start}", {"links": [f"/records/{id}" for id in ids]}
            for id in ids:
                yield f"/records/{id}", {"id": id, "text": prose(id, 30), "score": id % 97 / 4}

    def parse(self, response):
        data = response.json()
        if "links" in data:
            yield from response.follow_all(data["links"])
        else:
            yield data
