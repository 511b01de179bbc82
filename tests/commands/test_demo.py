import json

from tests.support import cli


def test_the_demo_ignores_the_project_and_shows_its_items(project, tmp_path):
    cli.write(project / "settings.py", "ITEM_PIPELINES = {'gone.Pipeline': 1}")
    result = cli.run("demo", "-O", "teas.json", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    teas = {tea["name"]: tea for tea in json.loads((tmp_path / "teas.json").read_bytes())}
    assert len(teas) == 8 and "Gyokuro" not in teas
    assert teas["Sencha"]["price"] == 8.8 and teas["Sencha"]["url"].endswith("/tea/sencha")
    assert all(name in result.stdout for name in teas)
    assert "followed 1 redirect, retried 1 server error" in result.stdout


def test_a_port_in_use(site, tmp_path):
    result = cli.run("demo", "--serve", "--port", site.port, cwd=tmp_path)
    assert result.returncode == 2
    assert "--port" in result.stderr
