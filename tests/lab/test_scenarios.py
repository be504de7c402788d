import statistics

import pytest

from mountain.base import programs
from mountain.base.errors import MountainError
from mountain.lab import arms, catalog, expect, plan, run
from mountain.lab.scenario import Arm
from mountain.lab.timeline import own_timelines, timelines
from mountain.lab.topology import Topology
from mountain.vm import tools

SMALL = """\
duration_s = 10
flow = [{ count = 2 }]
[link]
rtt_ms = 20
up = { rate_mbit = 8, buffer_ms = 100 }
"""


def load(tmp_path, text, variant="", **options):
    path = tmp_path / "mine.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    (scenario,) = catalog.load(f"{path}{variant}", **options).values()
    return scenario


@pytest.mark.parametrize("name", catalog.shipped())
def test_every_shipped_variant_can_be_planned_for_every_arm(name, tmp_path):
    for scenario in catalog.load(f"{name}:all").values():
        assert scenario.description
        assert not list(expect.caveats(scenario, scenario.arms))
        for arm in (arms.resolve(scenario, each) for each in scenario.arms):
            applied = arms.apply(scenario, arm)
            streams = plan.streams(applied, 1)
            plan.prepare(tmp_path, applied, arm)
            assert len((tmp_path / "plan").read_text().splitlines()) >= len(streams) > 0


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    windows = b"\xef\xbb\xbf" + SMALL.replace("\n", "\r\n").encode()
    assert load(tmp_path, windows) == load(tmp_path, SMALL)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALL.replace("rate_mbit", "rate_mbits"), "unknown field `rate_mbits` - at `link.up`"),
        (SMALL.replace("= 8", '= "8M"'), "got `str` - at `link.up.rate_mbit`"),
        (SMALL.replace("= 8", "= -8"), "link.up.rate_mbit"),
        (SMALL.replace("= 20", "= nan"), "link.rtt_ms"),
        (SMALL.replace("= 20", "= 20,5"), "line 4"),
        (SMALL.replace("duration_s = 10", ""), "missing required field `duration_s`"),
        (SMALL.replace("count = 2", 'client = "pc"'), "no host 'pc'"),
        (SMALL.replace("count = 2", "start_s = 10"), "not before its end"),
        (SMALL.replace("count = 2", 'protocol = "udp"'), "needs rate_mbit or interval_ms"),
        (SMALL.replace("rate_mbit = 8, ", ""), "needs rate_mbit or trace"),
        (SMALL + "[[change]]\nat_s = 1\ndown.rate_mbit = 1", "needs link.down.rate_mbit"),
        (SMALL + '[host."a b"]\nside = "home"', "`host`"),
        (SMALL + '[host.client.sysctl]\n"net.x;reboot" = 1', "sysctl"),
        (
            SMALL + '[host]\na.side = "home"\nb = { side = "home", qdisc = "red" }',
            "at `host.b.qdisc`; the choices are fq, fq_codel, noqueue, pfifo_fast",
        ),
        (SMALL + "[host.tv]\nsite = 1", "`site` - at `host.tv`; the keys are side, congestion_"),
        ("lenght_s = 1", "`lenght_s`; the keys are description, duration_s"),
        (SMALL + '[host.client.sysctl]\n"net.a" = 1\n"net.b" = 1.5', 'host.client.sysctl."net.b"'),
        (SMALL + '[home]\npppoe = true\nmodem = "routed"', 'needs modem = "bridge" - at `home`'),
        (SMALL + "ip = 6\nmtu = 1280\n[home]\npppoe = true", "at least 1288"),
        (SMALL + "[home]\nhop.jitter_ms = 1", "at most delay_ms - at `home.hop`"),
        (SMALL.replace("count = 2", 'protocol = "quic", rate_mbit = 1'), "takes no rate_mbit"),
        (SMALL.replace("count = 2", 'congestion_control = "bbr"'), "is for QUIC"),
        (SMALL.replace("buffer_ms = 100", "peak_mbit = 9"), "needs burst_bytes"),
        (SMALL + "[arm.a]\nshaper_remembers = true", "need shaper - at `arm.a`"),
        (SMALL + '[host.pc]\nside = "lan"', "at `host.pc.side`; the choices are home, internet"),
        (SMALL + "[host.server.link]\nup.buffer_ms = 5", "trace - at `host.server.link.up`"),
        (
            SMALL.replace("count = 2", 'direction = "in"'),
            "[0].direction`; the choices are down, up",
        ),
        (SMALL.replace("count = 2", 'server = "cdn"'), "'internet'; the choices are server"),
        (SMALL + '[host.a]\nside = "home"\ncount = 95', "at most 96 hosts"),
        (SMALL + "[host.server]\ncount = 2", "host.server has no count"),
        (SMALL + '[host]\na = { side = "home", count = 2 }\na-2.side = "home"', "host.a-2 is also"),
        (SMALL + "mtu = 9000\n[[change]]\nat_s = 1\nup.buffer_bytes = 3000", "packet of 9014"),
        (SMALL + "stall = { for_ms = 9, every_ms = 9 }", "less than every_ms - at `link.stall`"),
        (SMALL.replace("count = 2", "request_bytes = 9"), "need size_bytes"),
        (SMALL.replace("count = 2", "messages = [{size_bytes=99, start_s=10}]"), "before its end"),
        (SMALL.replace("count = 2", "inbound = true") + "nat = true", "cannot pass NAT"),
        (SMALL + '[[expect]]\narm="a"\neach="flow"\nmetric="lost"\nmax=0', "metrics of flows"),
        (SMALL + '[variant.a]\nlike = "b"', "no variant 'b'"),
        (SMALL + '[variant]\na.like = "b"\nb.like = "a"', "in a circle"),
        (SMALL.replace("count = 2", 'protocol="udp", rate_mbit=8, interval_ms=100'), "not 100000"),
        (SMALL + '[[expect]]\narm="a"\nabove="a"\nmetric="lost"\nmax=0', "another arm"),
        (SMALL.replace("= 10\n", f"= {'9' * 5000}\n"), "digits"),
        ("a = " + "[" * 5000, "recursion"),
        (SMALL.encode("utf-16"), "UTF-8"),
        ("#" * (catalog.MAX_FILE_BYTES + 1), "at most 1 MiB"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_mistake_gets_one_line_with_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(MountainError) as error:
        load(tmp_path, text)
    assert cause in str(error.value)
    assert "mine.toml" in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("name", catalog.shipped())
def test_every_built_in_arm_fits_every_shipped_scenario(name):
    for scenario in catalog.load(name).values():
        for arm in arms.BUILT_IN.values():
            if scenario.path and (arm.shaper or arm.router_cake_percent):
                with pytest.raises(MountainError, match="do not work with several paths"):
                    arms.apply(scenario, arm)
                continue
            up = arms.apply(scenario, arm).link.up
            assert up.qdisc == ((up.shaped and arm.bottleneck_qdisc) or scenario.link.up.qdisc)


def test_variants_settings_and_mirror_are_laid_over_the_file(tmp_path):
    text = SMALL + '[variant]\ndown.mirror = true\nfast = { like = "down", link.up.rate_mbit = 9 }'
    scenario = load(tmp_path, text, ":fast", settings=["link.rtt_ms=30"])
    assert (scenario.link.down.rate_mbit, scenario.link.up.rate_mbit) == (9, None)
    assert (scenario.link.rtt_ms, scenario.flow[0].direction) == (30, "down")


def test_like_follows_a_chain_of_variants(tmp_path):
    text = SMALL + '[variant]\nc.like = "b"\nb = { like = "a", link.ip = 6 }\na.link.rtt_ms = 7'
    link = load(tmp_path, text, ":c").link
    assert (link.rtt_ms, link.ip) == (7, 6)


def test_a_variant_can_be_like_several_of_which_the_last_wins(tmp_path):
    text = (
        SMALL + '[variant]\na.link = { rtt_ms = 7, ip = 6 }\nb.link.rtt_ms = 9\nc.like = ["a", "b"]'
    )
    link = load(tmp_path, text, ":c").link
    assert (link.rtt_ms, link.ip) == (9, 6)


def test_a_counted_host_is_copied_with_its_flows_and_its_mirrored_link():
    scenario = catalog.load("clients:up")["clients:up"]
    assert len({flow.server for flow in scenario.flow}) == len(scenario.own_links) == 50
    assert all(line.up.shaped and not line.down.shaped for line in scenario.own_links.values())


def test_wander_follows_the_seed_and_differs_between_hosts():
    scenario = catalog.load("clients")["clients"]

    def delays(host, seed, side="up"):
        return [state.delay_ms for _, state in own_timelines(scenario, host, seed)[side].steps]

    assert delays("wander-1", 1) == delays("wander-1", 1, "down")
    assert delays("wander-2", 1) != delays("wander-1", 1) != delays("wander-1", 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "wander = { by_ms = 21, every_ms = 100 }",
            "link.wander.by_ms is more than the line's RTT",
        ),
        ("wander = { by_ms = 1, every_ms = 0.01 }", "more than 100000 times"),
        ("down.reorder = { percent = 1, by_ms = 11 }", "by_ms is more than its delay, 10 ms"),
    ],
)
def test_noise_that_a_line_cannot_have_is_refused(tmp_path, line, cause):
    with pytest.raises(MountainError, match=cause):
        timelines(load(tmp_path, SMALL + line), 1)


def test_a_setting_may_be_a_bare_word_and_replaces_its_alternative(tmp_path):
    settings = ["link.up.qdisc=cake", "link.nat=true", "link.up.buffer_bytes=9000"]
    link = load(tmp_path, SMALL, settings=[*settings, "link.up.trace=synthetic"]).link
    assert (link.up.qdisc, link.nat, link.up.trace) == ("cake", True, "synthetic")
    assert (link.up.buffer_bytes, link.up.buffer_ms, link.up.rate_mbit) == (9000, None, None)


def test_a_bad_setting_is_not_blamed_on_the_file_alone(tmp_path):
    with pytest.raises(MountainError, match=r"with --set: .* unknown field `rtt_ms`"):
        load(tmp_path, SMALL, settings=["rtt_ms=3"])


def test_a_stock_host_keeps_a_control_that_its_sysctls_name(tmp_path):
    text = SMALL + '[host.server.sysctl]\n"net.ipv4.tcp_congestion_control" = "reno"'
    script = plan.network_only(load(tmp_path, text))
    assert "tcp_congestion_control = reno on server" in script


def test_repeating_changes_become_a_schedule():
    scenario = catalog.load("drop")["drop"]
    link = timelines(scenario, 1)
    rates = [(at_s, state.rate_mbit) for at_s, state in link["up"].steps]
    assert rates == [(0, 100), (5, 25), (10, 100), (15, 25), (20, 100), (25, 25)]
    changes = Topology(scenario, Arm(), 1).changes()
    assert [(at_s, node) for at_s, node, _ in changes] == [(s, "router") for s, _ in rates[1:]]


def test_a_buffer_in_milliseconds_is_sized_by_the_rate(tmp_path):
    assert timelines(load(tmp_path, SMALL), 1)["up"].first.buffer_bytes == 100_000


@pytest.mark.parametrize("seed", range(3))
def test_the_mixed_paths_have_every_kind_of_noise_and_keep_to_their_seed(seed):
    paths = catalog.load("mixed", seed=seed)
    assert paths == catalog.load("mixed", seed=seed) != catalog.load("mixed", seed=seed + 1)
    assert [path.flow[0].direction for path in paths.values()] == ["up"] * 20 + ["down"] * 20
    rates = [path.link.direction(path.flow[0].direction).rate_mbit for path in paths.values()]
    assert min(rates) >= 2 and max(rates) <= 500 and 10 < statistics.median(rates) < 100
    for has in (
        lambda path: path.link.up.bunch_ms,
        lambda path: path.link.up.jitter_ms,
        lambda path: path.link.wander,
        lambda path: path.offloads,
        lambda path: path.host["server"].congestion_control == "bbr",
    ):
        assert 4 <= sum(bool(has(path)) for path in paths.values()) <= 32


@pytest.mark.parametrize("seed", range(5))
def test_the_sweep_keeps_to_its_ranges_and_its_seed(seed):
    paths = catalog.load("sweep", seed=seed)
    assert paths == catalog.load("sweep", seed=seed) != catalog.load("sweep", seed=seed + 1)
    uploads = [path for name, path in paths.items() if "down" not in name]
    assert len(uploads) == 16
    for path in uploads:
        up, flows = path.link.up, path.flow[0].count
        bdp = up.rate_mbit * path.link.rtt_ms * 125
        assert 1 <= up.rate_mbit <= 60 and 2 <= path.link.rtt_ms <= 300 and 1 <= flows <= 16
        assert 0.49 < up.buffer_bytes / bdp < 16.01
        assert min(bdp, up.buffer_bytes) >= 4 * 1514 * flows - 1


@pytest.mark.parametrize(
    ("more", "arm", "needed"),
    [("", "stock", False), ("[home]", "stock", True), ("", "router-cake", True)],
)
def test_a_home_asks_for_nft_before_any_guest_boots(tmp_path, monkeypatch, more, arm, needed):
    asked = {}
    monkeypatch.setattr(programs, "require", asked.update)
    monkeypatch.setattr(tools, "program", lambda name, arch=None: None)
    (job,) = run.jobs({"mine": load(tmp_path, SMALL + more)}, [arm], repeats=1, seed=1)
    run.require_programs([job])
    script = plan.network_only(arms.apply(job.scenario, arms.resolve(job.scenario, arm)))
    assert ("nft" in asked) == (" nft " in script) == needed
