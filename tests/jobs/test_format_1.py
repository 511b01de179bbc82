import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support import cli

SAMPLE = Path(__file__).with_name("format_1")


def test_a_killed_job_of_format_1_resumes_whole(site, tmp_path):
    site["/"] = site["/page"] = lambda visit: visit.headers.get("Cookie", "")
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "job" / "feeds").mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / "job" / "job.sqlite")) as database:
        database.executescript((SAMPLE / "job.sql").read_text())
    words = ["runspider", "spider.py", "-sJOBDIR=job", "-o", "items.jsonl"]
    result = cli.run(*words, cwd=tmp_path, env={"http_proxy": site.origin})
    assert result.returncode == 0, result.stderr
    items = map(json.loads, (tmp_path / "items.jsonl").read_text().splitlines())
    kept = {"cookie": "id=7", "state": {"visits": 1}}
    assert sorted(items, key=str) == [
        {"name": "front"},
        {"name": "pinned", **kept},
        {"name": "stored", **kept},
        {"name": "tea"},
    ]
    with closing(sqlite3.connect(tmp_path / "job" / "job.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
