"""What the manual shows these commands to print is what they print."""

import re
import shlex

import pytest

from tests.support import cli
from tests.test_docs import DOCS, SHOP, examples, shop_url  # noqa: F401


def without_times(text):
    return re.sub(r" +\d+\.\d\d ms", " ms", text)


@pytest.mark.parametrize("page", ["explain.md", "downloader-middleware.md", "spider-middleware.md"])
def test_the_shown_output_is_real(page, examples, shop_url):  # noqa: F811
    text = (DOCS / page).read_text("utf-8").replace(SHOP[-6:], shop_url[shop_url.rindex(":") :])
    for source in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        cli.write(examples / "teas.py", source)
    runs = re.findall(r"^\$ minicrawl (.*)\n((?:(?!\$ |```).*\n)*)", text, re.MULTILINE)
    assert runs
    for command, shown in runs:
        result = cli.run(*shlex.split(command), cwd=examples)
        pattern = "(?s:.*)".join(map(re.escape, without_times(shown).split("...\n")))
        assert re.fullmatch(pattern, without_times(result.stdout)), result.stdout + result.stderr
