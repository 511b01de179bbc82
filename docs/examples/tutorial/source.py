class NoteSource:
    def process_spider_output(self, response, result):
        for output in result:
            if isinstance(output, dict):
                output["url"] = response.url
            yield output
