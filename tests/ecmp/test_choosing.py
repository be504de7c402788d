import pytest

pytestmark = pytest.mark.kernel

FULL = pytest.mark.full
SETUPS = [
    ("host", 4),
    ("router", 6),
    *(pytest.param(each, marks=FULL) for each in (("host", 6), ("router", 4), ("nat", 4))),
]


@pytest.fixture(scope="module", params=SETUPS, ids=str)
def seen(request, in_guest):
    return in_guest("choosing.py", *request.param) | {"role": request.param[0]}


def test_at_weight_0_each_flow_goes_where_stock_sends_it(seen):
    assert set(seen["stock"]) == {"1", "2"}
    assert seen["weight 0"] == seen["stock"]
    counters = seen["counters at weight 0"]
    assert (counters["ecmp_new_flows"], counters["ecmp_steered"]) == (60, 0)


def test_a_route_query_shows_the_choice_and_leaves_no_trace(seen):
    assert seen["answers"] >= 50  # of 60
    assert seen["queries changed"] == []


def test_a_flow_has_the_address_of_the_link_that_it_takes(seen):
    assert seen["sources"]
    for path, source in seen["sources"]:
        assert (f"10{path}" in source) == (seen["role"] != "router")


def test_a_hash_without_ports_keeps_a_pair_of_hosts_together(seen):
    assert seen["first of each pair"].count("1") >= 15  # of 20
    assert seen["rest of each pair"] == [[path] for path in seen["first of each pair"]]


def test_flows_leave_a_dead_hop_and_do_not_go_back(seen):
    assert seen["before the cut"].count("2") >= 24  # of 30
    assert set(seen["after the cut"]) == set(seen["after its return"]) == {"1"}


def test_a_moment_on_another_hop_moves_no_flow(seen):
    assert seen["after a moment elsewhere"] == seen["before the cut"]


def test_flows_that_start_in_an_outage_stay_when_it_ends(seen):
    assert set(seen["born in an outage"]) == {"1"}


def test_state_goes_with_its_device_and_its_route(seen):
    assert seen["hops"] == [2, 1, 0]
    assert seen["flows with a route"] > seen["flows with none"] == 0


@pytest.mark.parametrize(
    "setup",
    [
        ("host", 6),
        ("router", 4),
        *(pytest.param(s, marks=FULL) for s in (("host", 4), ("router", 6))),
    ],
    ids=str,
)
def test_ipsec_tunnels_are_placed_and_stay(in_guest, setup):
    tunnels = in_guest("ipsec.py", *setup)
    assert tunnels["first"].count("1") >= 33  # of 40
    assert tunnels["first"] == tunnels["new flows inside"] == tunnels["old flows inside"]
    assert tunnels["steered"] >= 8
