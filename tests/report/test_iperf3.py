import json

import pytest

from mountain.errors import MountainError
from mountain.report.readers import limits, read_log


def total(mbit, start=0, end=2, **fields):
    return {"start": start, "end": end, "bits_per_second": mbit * 1e6, **fields}


def result(reverse=0, **end):
    return {
        "start": {"test_start": {"protocol": "TCP", "reverse": reverse}},
        "intervals": [
            {"sum": total(99, 0, 1, omitted=True)},
            {"sum": total(12, 0, 1)},
            {"sum": total(10, 1, 2)},
        ],
        "end": end,
    }


def figures(run):
    return [(t.direction, round(t.goodput_mbit, 3), t.retransmits) for t in run.transfers]


def as_stream(document):
    events = [
        ("start", document["start"]),
        *(("interval", interval) for interval in document["intervals"]),
        ("end", document["end"]),
    ]
    return "".join(json.dumps({"event": event, "data": data}) + "\n" for event, data in events)


TCP = {"sum_sent": total(11, retransmits=7), "sum_received": total(9)}
REVERSE = {
    "sum_sent_bidir_reverse": total(5, retransmits=2),
    "sum_received_bidir_reverse": total(4),
}
CLIENT = "Connecting to host 192.0.2.1, port 5201\n"
TEXT = """[ ID] Interval           Transfer     Bitrate         Retr  Cwnd
[  5]   0.00-1.00   sec  11.8 MBytes  99.0 Mbits/sec    0   50.0 KBytes       (omitted)
[  5]   0.00-1.00   sec  1.43 MBytes  12.0 Mbits/sec    7   50.0 KBytes
[  5]   1.00-2.00   sec  1.19 MBytes  10.0 Mbits/sec    0   50.0 KBytes
- - - - - - - - - - - - - - - - - - - - - - - - -
[  5]   0.00-2.00   sec  2.62 MBytes  11.0 Mbits/sec    7             sender
[  5]   0.00-2.00   sec  2.15 MBytes  9.00 Mbits/sec                  receiver
"""
BIDIR_PARALLEL = """[ ID][Role] Interval           Transfer     Bitrate         Retr
[  5][TX-C]   0.00-2.00   sec   131 MBytes   550 Mbits/sec    3             sender
[  5][TX-C]   0.00-2.00   sec   119 MBytes   500 Mbits/sec                  receiver
[  7][TX-C]   0.00-2.00   sec   179 MBytes   750 Mbits/sec    4             sender
[  7][TX-C]   0.00-2.00   sec   167 MBytes   700 Mbits/sec                  receiver
[SUM][TX-C]   0.00-2.00   sec   310 MBytes  1.30 Gbits/sec    7             sender
[SUM][TX-C]   0.00-2.00   sec   286 MBytes  1.20 Gbits/sec                  receiver
[  9][RX-C]   0.00-2.00   sec   220 KBytes   110 KBytes/sec   2             sender
[  9][RX-C]   0.00-2.00   sec   200 KBytes   100 KBytes/sec                 receiver
"""


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(result(**TCP), indent=1),
        json.dumps(result(**TCP), indent=1).encode("utf-16"),
        "$ iperf3 -c 192.0.2.1 -J\nwarning: a remark\n" + json.dumps(result(**TCP)) + "\n$ ",
        as_stream(result(**TCP)),
        CLIENT + TEXT,
        CLIENT + TEXT.replace(".", ","),
        CLIENT + TEXT + "\nServer output:\nAccepted connection from 192.0.2.2\n" + TEXT,
        "".join(f"Thu Jan  1 10:00:00 2026 {line}\n" for line in (CLIENT + TEXT).splitlines()),
    ],
    ids=["json", "utf-16", "title", "stream", "text", "commas", "server output", "timestamps"],
)
def test_goodput_is_the_receivers_in_every_form(read, content):
    run = read(content)
    assert (figures(run), run.warnings) == ([("up", 9, 7)], [])
    assert list(run.transfers[0].rate_mbit) == [12, 10]
    assert run.transfers[0].rates_as_sent


@pytest.mark.parametrize(
    "content",
    [json.dumps(result(1, **TCP)), CLIENT + "Reverse mode, remote host is sending\n" + TEXT],
    ids=["json", "text"],
)
def test_reverse_is_a_download(read, content):
    assert figures(read(content)) == [("down", 9, 7)]


@pytest.mark.parametrize("suffix", ["_bidir_reverse", ""], ids=["new keys", "repeated keys"])
def test_bidir_json(read, suffix):
    text = json.dumps(result(**TCP, **REVERSE)).replace("_bidir_reverse", suffix)
    assert figures(read(text)) == [("up", 9, 7), ("down", 4, 2)]


def test_bidir_text_with_parallel_streams_and_other_units(read):
    assert figures(read(CLIENT + BIDIR_PARALLEL)) == [("up", 1200, 7), ("down", 0.819, 2)]


UDP = total(10, packets=1000, lost_packets=200, jitter_ms=0.5)
UDP_TEXT = """[  5]   0.00-2.00   sec  2.38 MBytes  10.0 Mbits/sec  0.000 ms  0/1000 (0%)  sender
[  5]   0.00-2.00   sec  1.91 MBytes  8.00 Mbits/sec  0.500 ms  200/1000 (20%)  receiver
"""


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(result(sum=UDP, sum_sent=total(10), sum_received=total(8))),
        json.dumps(result(sum=UDP)),
        CLIENT + UDP_TEXT,
    ],
    ids=["json", "older json", "text"],
)
def test_udp_goodput_leaves_out_what_was_lost(read, content):
    (t,) = read(content).transfers
    assert (t.goodput_mbit, t.packets_sent, t.packets_lost, t.jitter_ms) == (8, 1000, 200, 0.5)


def test_a_sending_servers_log_says_whose_rate_it_is(read):
    document = result(1, sum_sent=total(11, retransmits=7), sum_received=total(0))
    document["start"]["accepted_connection"] = {}
    text = "Accepted connection from 192.0.2.2\n" + TEXT.rpartition("[  5]")[0]
    for run in read(json.dumps(document)), read(text):
        assert figures(run) == [("down", 11, 7)]
        assert "sender's" in run.warnings[0]


@pytest.mark.parametrize("one", [json.dumps(result(**TCP)) + "\n", CLIENT + TEXT], ids=len)
def test_appended_tests_are_runs(save, one):
    assert [figures(run) for run in read_log(save(one * 3)).runs] == [[("up", 9, 7)]] * 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps({"start": {}, "end": {}, "error": "the server is busy"}), "failed: the server"),
        (json.dumps(result(**TCP) | {"error": "interrupt"}), "failed: interrupt"),
        ('{"event": "error", "data": "unable to connect"}\n', "failed: unable"),
        (json.dumps(result(**TCP)) + "\niperf3: error - late\n", "failed: error - late"),
        (CLIENT + TEXT + "iperf3: error - control socket has closed\n", "failed: control"),
        (json.dumps(result(**TCP))[:-30], "cut off"),
        (json.dumps(result()), "cut off"),
        (json.dumps(result(sum_received=total(float("nan")))), "bits_per_second"),
        (as_stream(result(**TCP)).rpartition('{"event"')[0], "cut off"),
        (as_stream(result(**TCP)).partition("\n")[2], "no start"),
        (CLIENT, "cut off"),
        (CLIENT + TEXT[:-12], "cut off"),
        (CLIENT + TEXT[:-40], "line 8"),
        (CLIENT + BIDIR_PARALLEL.partition("[SUM]")[0], "cut off"),
        ("Client connecting to 192.0.2.1, TCP port 5001\n[ ID] Interval\n", "iperf 2"),
    ],
    ids=lambda value: value[:12],
)
def test_an_error_or_a_cut_is_refused(read, content, cause):
    with pytest.raises(MountainError, match=rf"log\.txt: .*{cause}"):
        read(content)


def test_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "IPERF3_BYTES", 100)
    with pytest.raises(MountainError, match="limit for an iperf3 log"):
        read(CLIENT + TEXT)
