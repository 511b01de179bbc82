import pytest

from minicrawl import robotstxt
from minicrawl.robotstxt import ProtegoRobotParser, forbidding_rule


def group(agents, paths):
    lines = [f"User-agent: {agent}" for agent in agents] + [f"Disallow: {path}" for path in paths]
    return "\n".join([*lines, ""]).encode()


def test_a_rule_counts_towards_the_limit_once_for_each_agent_of_its_group(monkeypatch):
    monkeypatch.setattr(robotstxt, "MAX_RULES", 100)
    crowd, paths = [f"bot{n}" for n in range(49)], ["/a", "/b", "/c"]
    shared = ProtegoRobotParser(group([*crowd, "*"], paths))
    apart = ProtegoRobotParser(group(crowd, ["/"]) + group(["*"], paths))
    assert [shared.allowed(f"http://a.test{path}", "us") for path in paths] == [False, False, True]
    assert [apart.allowed(f"http://a.test{path}", "us") for path in paths] == [False] * 3


@pytest.mark.parametrize(
    ("path", "agent", "rule"),
    [
        ("/a/b/c", "any", "line 4: Disallow: /a/b"),
        ("/a/x", "any", "line 3: Disallow: /a"),
        ("/x.pdf", "any", "line 6: disallow: /*.pdf$"),
        ("/a/open", "any", None),
        ("/a/b/c/d", b"Special/1.0", "line 9: Disallow: /a/b/c/"),
        ("/a/x", "special", None),
    ],
)
def test_the_rule_that_forbids_a_url(path, agent, rule):
    text = (
        "# Rules\nUser-agent: *\nDisallow: /a\nDisallow: /a/b  # why not\nAllow: /a/open\n"
        "disallow: /*.pdf$\n\nUser-agent: special\nDisallow: /a/b/c/\n"
    )
    assert forbidding_rule(text, f"http://site.test{path}", agent) == rule
