import subprocess
import sys

FORKS_AFTER_USE = """
import os
from minicrawl._async.blocking import LOCAL, REMOTE

for pool in (LOCAL, REMOTE):
    pool.submit(int).result()
if not (child := os.fork()):
    print([pool.submit(int, "7").result(timeout=5) for pool in (LOCAL, REMOTE)], flush=True)
    os._exit(0)
os.waitpid(child, 0)
"""


def test_the_pools_work_in_a_worker_that_was_forked_after_an_earlier_crawl():
    result = subprocess.run([sys.executable, "-c", FORKS_AFTER_USE], capture_output=True, text=True)
    assert result.stdout == "[7, 7]\n", result.stderr
