from pathlib import Path

from by_origin import ByOriginSpider

from minicrawl.testing import record, replay, run_spider

RECORDING = Path(__file__).with_name("shop.jsonl")


def test_the_teas_of_china():
    result = run_spider(ByOriginSpider, replay(RECORDING), origin="China")
    assert {item["name"] for item in result.items} == {"Bìluóchūn", "Keemun"}


if __name__ == "__main__":  # `python test_recorded.py` crawls the real shop.
    record(ByOriginSpider, RECORDING)
