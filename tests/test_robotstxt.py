from minicrawl import robotstxt
from minicrawl.robotstxt import ProtegoRobotParser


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
