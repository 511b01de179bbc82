"""Claims and deaths, as the server keeps them."""

import pytest

from minicrawl._jobs.redis.stored import StoredJob
from tests.support.redis_steps import Fleet, lent, request


@pytest.fixture
def fleet(redis_server):
    with Fleet(redis_server.url) as fleet:
        yield fleet


def test_a_digest_is_claimed_once_and_then_seen(fleet, redis_server):
    one, other = fleet.join(), fleet.join()
    answer = one.step(added=[request("stored", "a")], claims=["a", "b", "b"])
    assert answer["claims"] == [False, "", False]
    answer = other.step(
        added=[request("twin", "b")], claims=["b"], items=[("pin:b", "0")], claims_done=["b"]
    )
    assert (answer["claims"], answer["duplicates"]) == ([False], [0])
    one.step(marks={"pin:b": "aa"}, items=[("pin:b", "1")], claims_done=["b"])
    assert one.step(claims=["b"], items=[("pin:b", "2")])["claims"] == [False]
    assert redis_server.client.lrange("minicrawl:s:items", 0, -1) == ["1"]
    assert redis_server.client.keys("*claims*") + redis_server.client.keys("*marks*") == []


@pytest.mark.parametrize("end", ["dropped", "left", "died"])
def test_marks_outlive_a_claim(fleet, end):
    one, other = fleet.join(), fleet.join()
    one.step(claims=["a", "b"], marks={"pin:a": "aa", "pin:b": "bb"})
    other.step(added=[request("too early", "b")])
    if end == "died":
        one.fall_silent()
    else:
        one.step(**{"claims_dropped": ["a", "b"]} if end == "dropped" else {"leave": "shutdown"})
    answer = other.step(claims=["a"], added=[request("stored", "b")], wanted=5)
    assert answer["claims"] == ["aa"]
    assert [loan[1:3] for loan in answer["loans"]] == [["stored", "bb"]]


def test_a_claim_is_an_origin_only_for_its_holder(fleet):
    one, other = fleet.join(), fleet.join()
    one.step(claims=["a"], marks={"pin:a": "aa"})
    retry = request("retry", origin="pin:a", inherits=True)
    assert other.step(added=[retry])["queued"] == 0
    assert one.step(added=[retry], wanted=1)["loans"][0][1:3] == ["retry", "aa"]


def test_a_dismissed_machine_claims_nothing(fleet):
    one, other = fleet.join(), fleet.join()
    one.step()
    one.fall_silent()
    other.step()
    assert one.step(claims=["a"])["claims"] == [False]
    assert other.step(claims=["a"])["claims"] == [""]


def die(fleet, times, *pages):
    """Each machine borrows what it can and dies. Gives the answers that they got."""
    fleet.join().step(added=[request(page) for page in pages], leave="shutdown")
    answers = []
    for _ in range(times):
        member = fleet.join()
        answers.append(member.step(wanted=10))
        member.fall_silent()
    return answers


def test_a_page_that_kills_machines_is_set_aside_until_it_is_retried(fleet):
    answers = die(fleet, 5, "killer", "innocent")
    assert list(map(lent, answers)) == [["killer", "innocent"]] * 2 + [["killer"]] * 3
    assert [len(answer["suspects"]) for answer in answers] == [0, 0, 0, 1, 1]
    member = fleet.join()
    answer = member.step(wanted=10)
    assert (answer["set_aside"], lent(answer)) == (["killer"], ["innocent"])
    job = StoredJob(member.server)
    assert fleet.run(job.failures(5)) == [
        (1, "its machine died 3 times while it ran alone", "killer")
    ]
    member.step(done=[answer["loans"][0][0]])
    assert fleet.run(member.server.redis.keys("*deaths*")) == []
    fleet.run(job.retry_failed())
    assert lent(member.step(added=[request("new")], wanted=10)) == ["killer", "new"]


def busy_with_a_suspect_next(fleet):
    busy = fleet.join()
    [[loan, *_]] = busy.step(added=[request("long")], wanted=1)["loans"]
    die(fleet, 2, "suspect")
    assert lent(busy.step(added=[request("later")], wanted=10)) == []
    return busy, loan


def test_a_busy_machine_makes_room_for_a_suspect(fleet):
    busy, loan = busy_with_a_suspect_next(fleet)
    [[suspect, text, *_]] = busy.step(done=[loan], wanted=10)["loans"]
    assert text == "suspect"
    answer = busy.step(wanted=10, can_start=True)
    assert (lent(answer), "start_marks" in answer) == ([], False)
    assert lent(busy.step(done=[suspect], wanted=10)) == ["later"]


def test_an_idle_machine_takes_the_suspect_from_a_busy_one(fleet):
    busy, _ = busy_with_a_suspect_next(fleet)
    assert lent(fleet.join().step(wanted=10)) == ["suspect"]
    answer = busy.step(wanted=10)
    assert (lent(answer), answer["queued"], answer["lent"]) == (["later"], 0, 3)


def test_a_paused_machine_keeps_no_suspect_waiting(fleet):
    busy, _ = busy_with_a_suspect_next(fleet)
    answer = busy.step(wanted=0)
    assert (answer["queued"], answer["lent"]) == (2, 1)


def test_machines_that_leave_or_come_back_blame_no_page(fleet):
    witness = fleet.join()
    witness.step(added=[request("a"), request("b")])
    for _ in range(3):
        slow, leaver = fleet.join(), fleet.join()
        assert lent(slow.step(wanted=10)) == ["a", "b"]
        slow.fall_silent()
        witness.step()
        assert slow.step()["lost"]
        assert lent(leaver.step(wanted=10)) == ["a", "b"]
        leaver.step(leave="shutdown")


def test_a_page_comes_back_with_the_machine_that_it_was_set_aside_for(fleet):
    die(fleet, 4, "page")
    slow, other = fleet.join(), fleet.join()
    slow.step(wanted=1)
    slow.fall_silent()
    assert other.step()["set_aside"] == ["page"]
    slow.step()
    assert lent(other.step(wanted=1)) == ["page"]
    assert fleet.run(StoredJob(other.server).count_failures()) == 0


def test_a_lease_that_ends_in_an_outage_blames_no_page(fleet, redis_server):
    client, survivor = redis_server.client, fleet.join()
    die(fleet, 2, "a", "b")
    client.config_set("maxmemory", 1)
    survivor.server.patience = lambda: client.config_set("maxmemory", 0) and 60
    assert lent(survivor.step(wanted=10)) == ["a", "b"]
