"""The examples in the manual, on whichever page they are."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import restride as rs

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^ *```(\S*)\n(.*?)^ *```$", page.read_text(), re.M | re.S)
    return [text for language, text in found if not languages or language in languages]


def each_page_with(*languages):
    pages = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def unindented(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


@each_page_with()
def test_every_block_names_its_language(page):
    assert blocks(page) == blocks(page, "python", "c", "cpp", "sh", "text")


@each_page_with("python")
@pytest.mark.filterwarnings("ignore")
def test_python_examples(page, tmp_path, monkeypatch):
    assert all(text.lstrip().startswith(">>> ") for text in blocks(page, "python"))
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.testfile(str(page), module_relative=False, optionflags=flags).failed == 0


@each_page_with("c", "cpp")
def test_c_and_cpp_are_excerpts_of_the_examples_that_ctest_runs(page):
    for language in ("c", "cpp"):
        paths = ROOT.glob(f"examples/{language}/*.{language}")
        programs = [unindented(path.read_text()) for path in paths]
        for text in blocks(page, language):
            assert any(unindented(text) in program for program in programs), text


def test_commands_of_restride(tmp_path):
    graph = rs.Graph()
    graph.output("y", rs.reverse(graph.input("x", "float32", (3,))))
    for name in ("in.onnx", "moves.onnx"):
        graph.save(tmp_path / name)
    np.save(tmp_path / "x.npy", np.ones(3, np.float32))
    lines = [line for page in PAGES for text in blocks(page, "sh") for line in text.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("restride ")]
    assert commands
    for command in commands:
        result = subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, capture_output=True)
        assert result.returncode == 0, (command, result.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    for name, anchor in re.findall(
        r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"(?s)```.*?```", "", page.read_text())
    ):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)
