import gzip
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mountain.errors import MountainError
from mountain.report import readers
from mountain.report.readers import limits
from mountain.report.readers.ping import read_ping

HEADER = "PING 192.0.2.1 (192.0.2.1) 56(84) bytes of data.\n"


def reply(sequence, ms=10):
    return f"64 bytes from 192.0.2.1: icmp_seq={sequence} ttl=57 time={ms} ms\n"


def summary(sent, received):
    return (
        "\n--- 192.0.2.1 ping statistics ---\n"
        f"{sent} packets transmitted, {received} received, 1% packet loss, time 3004ms\n"
    )


def delays(run):
    return [None if math.isnan(ms) else ms for ms in run.probes[0].delay_ms]


# In each of these the first and the last of four probes are lost, and the others take 12 and 31 ms.
DIALECTS = {
    "iputils": HEADER + reply(2, 12) + reply(3, 31) + summary(4, 2),
    "late, repeated and refused": HEADER
    + "From 192.0.2.9 icmp_seq=1 Destination Host Unreachable\n"
    + "no answer yet for icmp_seq=2\n"
    + reply(3, 31)
    + reply(2, 12)
    + reply(3, 99).replace("\n", " (DUP!)\n")
    + summary(4, 2),
    "iputils over IPv6, verbose": """PING 2001:db8::1(2001:db8::1) 56 data bytes
64 bytes from 2001:db8::1: icmp_seq=2 ident=77 ttl=57 time=12.0 ms
64 bytes from 2001:db8::1: icmp_seq=3 ident=77 ttl=57 time=31.0 ms
^C
--- 2001:db8::1 ping statistics ---
4 packets transmitted, 2 received, 50% packet loss, time 3004ms
""",
    "Czech": """PING 192.0.2.1 (192.0.2.1) 56(84) bajtů dat.
žádná odpověď pro pořadí=1
64 bajtů od 192.0.2.1: pořadí=2 TTL=57 čas=12,0 ms
64 bajtů od 192.0.2.1: pořadí=3 TTL=57 čas=31,0 ms

--- Statistika pingů na 192.0.2.1 ---
4 paketů odesláno, 2 přijato, 50% ztráta paketů, čas 3004 ms
""",
    "Japanese": """PING 192.0.2.1 (192.0.2.1) 56(84) バイトのデータ
64 バイト応答 送信元 192.0.2.1: icmp_seq=2 ttl=57 時間=12.0ミリ秒
64 バイト応答 送信元 192.0.2.1: icmp_seq=3 ttl=57 時間=31.0ミリ秒

--- 192.0.2.1 ping 統計 ---
送信パケット数 4, 受信パケット数 2, パケット損失 50%, 時間 3004ミリ秒
""",
    "BusyBox": """PING 192.0.2.1 (192.0.2.1): 56 data bytes
64 bytes from 192.0.2.1: seq=1 ttl=57 time=12.000 ms
64 bytes from 192.0.2.1: seq=2 ttl=57 time=31.000 ms

--- 192.0.2.1 ping statistics ---
4 packets transmitted, 2 packets received, 50% packet loss
""",
    "macOS": """PING6(56=40+8+8 bytes) 2001:db8::2 --> 2001:db8::1
Request timeout for icmp_seq 0
Request timeout for icmp_seq 1
16 bytes from 2001:db8::1, icmp_seq=1 hlim=57 time=12.000 ms
16 bytes from 2001:db8::1, icmp_seq=2 hlim=57 time=31.000 ms

--- 2001:db8::1 ping6 statistics ---
4 packets transmitted, 2 packets received, 50.0% packet loss
""",
    "Windows": """C:\\Users\\me>ping example.net

Pinging example.net [192.0.2.1] with 32 bytes of data:
Request timed out.
Reply from 192.0.2.1: bytes=32 time=12ms TTL=57
Reply from 192.0.2.1: bytes=32 time=31ms TTL=57
Reply from 192.0.2.9: Destination host unreachable.

Ping statistics for 192.0.2.1:
    Packets: Sent = 4, Received = 3, Lost = 1 (25% loss),
Approximate round trip times in milli-seconds:
    Minimum = 12ms, Maximum = 31ms, Average = 21ms
""",
    "Windows, German, IPv6": """Ping wird ausgeführt für 2001:db8::1 mit 32 Bytes Daten:
Zeitüberschreitung der Anforderung.
Antwort von 2001:db8::1: Zeit=12ms
Antwort von 2001:db8::1: Zeit=31ms
Allgemeiner Fehler.

Ping-Statistik für 2001:db8::1:
    Pakete: Gesendet = 4, Empfangen = 2, Verloren = 2
    (50% Verlust),
""",
    "Windows, Chinese": """正在 Ping 192.0.2.1 具有 32 字节的数据:
请求超时。
来自 192.0.2.1 的回复: 字节=32 时间=12ms TTL=57
来自 192.0.2.1 的回复: 字节=32 时间=31ms TTL=57
请求超时。

192.0.2.1 的 Ping 统计信息:
    数据包: 已发送 = 4, 已接收 = 2, 丢失 = 2 (50% 丢失),
""",
}
EXPECTED = [None, 12, 31, None]
SAVED = {
    "plain": lambda text: text,
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "by Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "with a title": lambda text: "Evening test 2 to 192.0.2.1:\nafter the 5 GHz change.\n" + text,
    "double spaced": lambda text: text.replace("\n", "\r\r\n"),
    "with a clock": lambda text: "".join(
        f"1/2/2026 9:30:15 PM - {line}" for line in text.splitlines(keepends=True)
    ),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_however_it_was_saved(read, dialect, saved):
    run = read(SAVED[saved](DIALECTS[dialect]))
    assert (delays(run), run.warnings) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("dialect", "code_page"), [("Windows, German, IPv6", "cp850"), ("Windows, Chinese", "gbk")]
)
def test_console_code_pages(read, dialect, code_page):
    assert delays(read(DIALECTS[dialect].encode(code_page))) == EXPECTED


def test_unit_in_a_code_page(read):
    text = "Ответ от 192.0.2.1: число байт=32 время=37мс TTL=55\r\n"  # noqa: RUF001
    assert delays(read(text.encode("cp866"))) == [37]


def test_gzip_and_lines_that_span_reads(read, monkeypatch):
    monkeypatch.setattr(readers, "_CHUNK", 61)
    packed = gzip.compress(DIALECTS["Windows"].replace("\n", "\r\n").encode("utf-16"))
    assert delays(read(packed, "log.gz")) == EXPECTED


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_log_cut_anywhere_never_gives_wrong_figures_silently(dialect):
    text = DIALECTS[dialect]
    for end in range(len(text)):
        try:
            run = read_ping(text[:end].splitlines(keepends=True))
        except MountainError:
            continue
        assert set(delays(run)) <= set(EXPECTED), text[:end]
        assert delays(run) == EXPECTED or "cut off" in run.warnings[0], text[:end]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=30), st.integers(0, 99))
def test_each_probe_counts_once_in_any_order(copies, seed):
    lines = [reply(n, n) for n, count in enumerate(copies, 1) for _ in range(count)]
    random.Random(seed).shuffle(lines)
    received = sum(map(bool, copies))
    run = read_ping([HEADER, *lines, *summary(len(copies), received).splitlines(keepends=True)])
    assert delays(run) == [n if count else None for n, count in enumerate(copies, 1)]
    assert run.probes[0].duplicates == len(lines) - received


def test_sequence_numbers_wrap(read):
    run = read(reply(65534, 1) + reply(65533, 2) + reply(1, 3) + reply(65535, 4))
    assert delays(run) == [2, 1, 4, None, 3]


def test_a_long_outage_is_counted_and_named(read):
    run = read(HEADER + reply(1) + reply(40002))
    assert delays(run).count(None) == 40000
    assert "line 3 jumps" in run.warnings[0]


def test_an_awaited_reply_at_the_cut_is_no_loss(read):
    start = HEADER + reply(1)
    assert delays(read(start + "no answer yet for icmp_seq=2\n")) == [10]
    assert delays(read(start + "From 192.0.2.9 icmp_seq=2 Packet filtered\n")) == [10, None]


def test_times_of_sending_come_from_timestamps(read):
    run = read(HEADER + "[101.100000] " + reply(2, 100) + "[103.500000] " + reply(4, 500))
    assert list(run.probes[0].sent_s) == pytest.approx([0, 1, 2, 3])


def test_under_a_millisecond(read):
    run = read("Reply from 192.0.2.1: bytes=32 time<1ms TTL=64\n")
    assert delays(run) == [0.5]
    assert "<1 ms" in run.warnings[0]


def test_a_remark_among_windows_replies_is_no_probe(read):
    text = DIALECTS["Windows"].replace("\n\nPing stat", "\nI moved the router\n\nPing stat")
    assert delays(read(text)) == EXPECTED


@pytest.mark.parametrize("dialect", ["iputils", "Windows"])
def test_appended_runs_are_joined(read, dialect):
    run = read(DIALECTS[dialect] * 2)
    assert (delays(run), run.warnings) == (EXPECTED * 2, ["2 runs of ping are joined into one"])


def test_the_tail_of_a_log_has_no_false_losses(read):
    run = read(reply(99) + reply(100) + summary(100, 100))
    assert delays(run) == [10, 10]
    assert "2 of 100" in run.warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (" \n", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        ("Dear diary\n", "not a log"),
        ("a=1 b=0 c=1\n", "not a log"),
        ("Probing 192.0.2.1:80/tcp - No response - time=2001ms\n", "not a log"),
        ('{"name": 1}', "neither iperf3 nor irtt"),
        (HEADER, "cut off"),
        ("ping: nowhere.invalid: Name or service not known\n", "ping failed: nowhere"),
        (HEADER + summary(4, 4), "-q"),
        (HEADER + reply(1) + summary(4, 4), "counts 4 replies"),
        (HEADER + reply(1, "1,234.5"), "line 2"),
        (HEADER + reply(1, "9" * 400), "more than a day"),
        (DIALECTS["iputils"] + DIALECTS["macOS"], "each target in its own file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_the_cause(read, content, cause):
    with pytest.raises(MountainError, match=rf"log\.txt: .*{cause}"):
        read(content)


def test_a_cut_off_gzip_file(read):
    with pytest.raises(MountainError, match="not a whole gzip"):
        read(gzip.compress(DIALECTS["iputils"].encode())[:-20], "log.gz")


def test_limits(read, monkeypatch):
    with pytest.raises(MountainError, match="20,000,000 probes"):
        read(HEADER + reply(1) + summary(10**11, 1))
    with pytest.raises(MountainError, match="limit for a line"):
        read("x" * 4 * limits.LINE_BYTES)
    monkeypatch.setattr(limits, "LOG_BYTES", 1000)
    with pytest.raises(MountainError, match="limit for a log"):
        read(gzip.compress(reply(1).encode() * 100), "log.gz")
