"""An installed Mountain must carry all that the checkout has, and work far from it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def python(*arguments, **options):
    return subprocess.check_output([sys.executable, *arguments], text=True, **options)


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder) for path in found}


@pytest.mark.parametrize("route", ["wheel", "sdist", "git"])
def test_an_installed_package_is_whole(world, route):
    project, site = world.root / "project", world.root / "site"
    for name in ("src", "kernel", "packaging"):
        shutil.copytree(CHECKOUT / name, project / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, project)
    if route == "git":
        world.commit_all(project)
        requirement = f"git+{project.as_uri()}"
    else:
        python("-m", "hatchling", "build", "--target", route, cwd=project)
        (requirement,) = (project / "dist").iterdir()
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
    python("-m", "pip", "install", *offline, "--target", site, requirement)

    expected = files(project / "src/mountain")
    expected |= {name / f for name in ("kernel", "packaging") for f in files(project / name)}
    assert files(site / "mountain") == expected

    shutil.rmtree(project)
    (site / "mountain/kernel/files/net/mountain/installed.c").write_text("int installed;\n")
    environment = {**os.environ, "PYTHONPATH": str(site)}
    mails = python(site / "bin/mountain", "patch", "--export", world.root / "out", env=environment)
    assert "+int installed;" in Path(mails.splitlines()[0]).read_text()
