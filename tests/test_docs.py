"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

import sparseprior as sp
from sparseprior.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?(?:\S*/|python -m )?sparseprior (.*)", re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_commands(code):
    for line in COMMAND.findall(code.replace("\\\n", " ")):
        arguments = shlex.split(line, comments=True)
        if arguments[0] != "reproduce" or "--quick" in arguments:
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"sparseprior {line}\n{result.stderr}"


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
@pytest.mark.filterwarnings("error::UserWarning")  # scikit-learn turns errors into these
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    text, namespace = page.read_text(encoding="utf-8"), {}
    for block in BLOCK.finditer(text):
        if block["language"] == "python":
            lines_above = "\n" * text.count("\n", 0, block.start("code"))  # for the traceback
            exec(compile(lines_above + block["code"], page, "exec"), namespace)
        elif block["language"] in ("sh", "console"):
            run_commands(block["code"])
        else:
            assert block["language"] == "text", "Mark each block as python, sh, console or text."
    plt.close("all")


@each_page
def test_relative_links_resolve(page):
    for path, anchor in LINK.findall(prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_references_name_everything_public():
    python, page = prose(ROOT / "docs/python.md"), ROOT / "docs/commands.md"
    commands = {word for anchor in anchors(page) for word in anchor.split("-")}
    assert [name for name in sp.__all__ if not re.search(rf"`sp\.{name}\b", python)] == []
    assert set(main.list_commands(None)) <= commands
