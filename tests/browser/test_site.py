import json

from tests.support import cli


def test_site_renders_pages_and_follows_the_links_of_scripts(site, tmp_path):
    script = "<body><script>document.body.innerHTML = '{}'</script>"
    menu = "<nav><a href=a>A</a><a href=b#/1>1</a><a href=b#/2>2</a></nav>"
    site["/"] = script.format(f"{menu}<h1>Home</h1>")
    site["/b"] = script.format("<h1>Route ' + location.hash[2] + '</h1>")
    site["/a"] = script.format("<h1>A</h1><pre>code</pre>")
    done = cli.run("site", site.url(), "--render", cwd=tmp_path)
    texts = sorted(json.loads(line)["markdown"] for line in done.stdout.splitlines())
    assert texts == ["# A\n\n```\ncode\n```", "# Home", "# Route 1", "# Route 2"], done.stderr
