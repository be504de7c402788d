"""Reading QEMU's log, and replaying it through the cache."""

from array import array
from types import SimpleNamespace

from mountain.layout import caches, hotlist, trace
from mountain.layout.symbols import Function, Image

KERNEL = 0xFFFFFFFF81000000
MARK = Function("__x64_sys_sched_get_priority_min", KERNEL, 16)
A, B, C = (Function(name, KERNEL + 128 * n, 100) for n, name in enumerate("abc", 1))


def image_of(*functions):
    return SimpleNamespace(
        functions={each.key: each for each in functions},
        at=lambda address: next(f for f in functions if 0 <= address - f.address < f.size),
    )


def log_of(*addresses):
    """Each block is a 10-byte instruction and a return. None is an interrupt before a block."""
    seen = set()
    for at in addresses:
        if at is None:
            yield b"Stopped execution of TB chain before 0x7f00 [ffffffff81000000] \n"
            continue
        if at not in seen:
            yield from f"""----------------
IN: \n0x{at:x}:  48 b8 00 00 00 00 00 00  movabsq  $0, %rax
0x{at + 8:x}:  00 00
0x{at + 10:x}:  c3                       retq     \n
""".encode().splitlines(keepends=True)
        seen.add(at)
        yield f"Trace 0: 0x7f{at & 0xFFFF:x} [0/{at:016x}/0040c2b0/ff020200] \n".encode()


def trace_of(*functions):
    blocks = [trace.Block(each, (0,), 1) for each in functions]
    return trace.Trace(image_of(*functions), blocks, array("i", range(len(blocks))))


def test_only_the_kernel_between_the_marks_counts():
    a, b, c, mark, user = A.address, B.address + 4, C.address, MARK.address, 0x400000
    log = log_of(c, mark, None, mark, c, user, a, b, None, b, user, a, mark, c)
    found, ended = trace.parse(log, image_of(MARK, A, B, C))
    assert ended
    assert found.instructions() == {A: 4, B: 2}
    assert found.executed()[1] == trace.Block(B, (4, 14), 15)
    assert not trace.parse(log_of(mark, user, a), image_of(MARK, A))[1]


def test_the_least_recently_used_line_is_evicted():
    run = trace_of(A, B, A, C, A, B)
    assert caches.misses(run, run.image, caches.Geometry(256, 2, 64)) == 4
    assert caches.misses(run, run.image, caches.Geometry(128, 1, 64)) == 6
    moved = image_of(A, Function("b", B.address + 64, 100), C)
    assert caches.misses(run, moved, caches.Geometry(256, 2, 64)) == 3


def test_a_trace_fits_a_build_only_if_its_code_is_the_same(toy):
    image, padded = Image(toy.link(stable=False)), Image(toy.link(stable=False, padding=99))
    for name, fits in (("receive", True), ("cold", False)):
        blocks = [trace.Block(image.functions[name], (0, 1), 4)]
        assert trace.Trace(image, blocks, array("i", [0])).fits(padded) == fits


def test_the_list_holds_the_busiest_functions_in_the_order_they_run():
    run = trace_of(C, A, A, B, A, B, A, A, B, A)
    assert hotlist.choose([run], 0.5) == [A]
    assert hotlist.choose([run], 0.9) == [B, A]
    assert hotlist.choose([run, trace_of(C)], 0.5) == [A, C]
