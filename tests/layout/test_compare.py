import json
import subprocess

import pytest

from mountain.layout import caches
from mountain.layout.symbols import Function


def test_it_names_what_moved(toy, mountain):
    builds = toy.link(stable=False), toy.link(stable=False, padding=80)
    result = json.loads(mountain("layout", *builds, "--list", toy.list, "--json").stdout)
    assert (result["moved"], result["compared"]) == (3, 3)
    assert {each["offset"][1] - each["offset"][0] for each in result["changes"]} == {64}
    text = mountain("layout", *builds, "--list", toy.list).stdout
    assert "forward.isra.0" in text and "3 of 3 hot functions moved" in text


def test_a_move_by_a_whole_way_is_none(toy, mountain):
    builds = toy.link(stable=False), toy.link(stable=False, padding=16 + 8192)
    for cache, moved in (("32K,4,64", 0), ("32 KiB, 2, 32", 3)):
        result = mountain("layout", *builds, "--list", toy.list, "--cache", cache, "--json")
        assert json.loads(result.stdout)["moved"] == moved


def test_a_shuffle_changes_rivals_and_absent_functions_are_listed(toy, mountain):
    builds = toy.link(), toy.link(seed=1)
    toy.list.write_text(toy.list.read_text() + "a.c gone\n")
    result = mountain("layout", *builds, "--list", toy.list, "--cache", "704,1,64", "--json")
    result = json.loads(result.stdout)
    assert result["a"]["absent"] == ["gone"]
    assert result["a"]["line_pairs"] == 0 < result["b"]["line_pairs"]
    assert any(each["new_rivals"] for each in result["changes"])


def test_conflicts_are_between_different_lines_of_one_set():
    functions = [Function("a", 0, 16), Function("b", 16, 100), Function("c", 256 + 64, 1)]
    found = caches.conflicts(functions, caches.Geometry(256, 1, 64))
    assert (found.lines, found.overfull_sets, found.fullest_set, found.line_pairs) == (3, 1, 2, 1)
    assert found.rivals == {"a": set(), "b": {"c"}, "c": {"b"}}


@pytest.mark.parametrize("cache", ["32K", "0,4,64", "32K,0,64", "32K,3,64", "-1,4,64"])
def test_a_bad_geometry_is_refused(toy, mountain, cache):
    image = toy.link()
    result = mountain("layout", image, image, "--list", toy.list, "--cache", cache)
    assert result.exit_code == 1
    assert "WAYS" in result.stderr or "ways" in result.stderr


def test_what_is_no_kernel_with_symbols_is_refused(toy, mountain):
    image, stripped = toy.link(), toy.link()
    subprocess.run(["strip", stripped], check=True)
    causes = {stripped: "is stripped", toy.list: "not a vmlinux", toy.folder: "No such file"}
    for path, cause in causes.items():
        result = mountain("layout", image, path)
        assert result.exit_code == 1 and cause in result.stderr
    assert "has none of the" in mountain("layout", image, image).stderr
