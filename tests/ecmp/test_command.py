"""`mountain paths` on a router with two providers, and its recipe."""

import re

import pytest

pytestmark = pytest.mark.kernel


@pytest.fixture(scope="module", params=[4, pytest.param(6, marks=pytest.mark.full)])
def seen(request, in_guest):
    return in_guest("recipe.py", "nat", request.param)


def test_one_uplink_gets_no_recipe(seen):
    assert "not two uplinks" in seen["one uplink"]


def test_two_uplinks_get_a_recipe_and_nothing_is_changed(seen):
    assert "(path1, path2) but no multipath route" in seen["advice"]
    assert all(f"    {command}\n" in seen["advice"] for command in seen["commands"])
    assert not seen["changed by asking"]


def test_the_recipe_uses_both_providers_through_nat(seen):
    assert min(seen["even"].count("1"), seen["even"].count("2")) >= 12  # of 60
    assert seen["uneven"].count("2") >= 50
    assert seen["answered"] == 120
    assert seen["from outside"] == 20


def test_the_recipe_can_be_undone(seen):
    assert seen["undone"]


def test_each_hop_is_shown(seen):
    assert seen["json"]["recipe"] is None
    (group,) = seen["json"]["groups"]
    costly, calm = group["hops"]
    assert (costly["device"], calm["device"]) == ("path1", "path2")
    assert calm["share"] == pytest.approx(seen["uneven"].count("2") / 60, abs=0.03)
    assert costly["figures"]["cost_ms"] >= 1000 > 50 > calm["figures"]["cost_ms"]
    assert calm["figures"]["least_rtt_ms"] == pytest.approx(40, abs=1)
    assert calm["figures"]["load_mbit"] > 0
    assert re.search(r"Hop +Weight +Mbit/s +Delay +Jitter +Unanswered +Cost", seen["table"])
    assert re.search(rf"path2 via {calm['gateway']} .* {calm['share']:.0%}\n", seen["table"])
