"""Runs the commands and the Python on the manual's pages, and checks the output that the pages quote.

    python tests/manual_pages.py [PAGE ...]             fails if a page quotes anything but the real output
    python tests/manual_pages.py --refresh [PAGE ...]   writes the real output into the pages, and redraws the diagram

Each page runs from top to bottom in a folder of its own. The first line of a fenced block says what the block is.

    sh, python            code to run; of a shell line, only the medgraph commands are run
    text                  all that the code before it printed, with long lines wrapped
    text paragraphs=2-3   those paragraphs of it
    csv FILE              the top left corner of a file

A check of all the pages also runs the examples of the last released README and tutorial.
"""

import argparse
import contextlib
import difflib
import io
import re
import runpy
import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from medgraph.cli.main import main as medgraph

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "tutorial.md", *sorted((ROOT / "docs" / "examples").glob("*.md"))]
RELEASED = [ROOT / "tests" / "files" / "released-0.2.0" / "docs" / name for name in ("README.md", "tutorial.md")]
BLOCK = re.compile(r"^```(\w+) ?([^\n]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
DIAGRAM = Path("medgraph-demo", "results", "paths.png")  # the README and the tutorial show it
WIDTH, CORNER_ROWS, CORNER_COLUMNS = 110, 5, 7


def run_shell(code):
    for command in re.split(r"\n| && ", code):
        words = shlex.split(command, comments=True)
        if words[:1] == ["medgraph"]:
            if medgraph(words[1:]) != 0:
                raise RuntimeError(f"This command failed: {command}")
        elif words[:2] == ["python", "-m"] and words[2].startswith("medgraph"):
            runpy.run_module(words[2], run_name="__main__")


def printed_by(language, code, names):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if language == "python":
            exec(code, names)
        else:
            run_shell(code)
    return output.getvalue()


def excerpt(output, choice):
    if choice:
        first, _, last = choice.removeprefix("paragraphs=").partition("-")
        output = "\n\n".join(output.split("\n\n")[int(first) - 1 : int(last or first)])
    if not output.strip():
        raise RuntimeError(f"The code printed nothing to quote as 'text {choice}'.")
    return "".join(wrapped(line) + "\n" for line in output.strip("\n").splitlines())


def wrapped(line):
    indent = "  " if line.startswith(("- ", "+ ", "  ")) else ""
    return textwrap.fill(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def corner(file):
    rows = Path(file).read_text("utf-8").splitlines()[:CORNER_ROWS]
    return "".join(",".join(row.split(",")[:CORNER_COLUMNS]) + "\n" for row in rows)


def with_real_output(page, folder):
    """The page's text, once its code has run in `folder` and each quotation is what that code gave."""
    shutil.copytree(ROOT / "data", Path(folder) / "data")
    names, output = {}, ""

    def run_or_quote(block):
        nonlocal output
        language, choice, body = block.groups()
        if language in ("sh", "python"):
            output = printed_by(language, body, names)
        elif language == "text":
            body = excerpt(output, choice)
        elif language == "csv":
            body = corner(choice)
        return f"```{language} {choice}".rstrip() + f"\n{body}```"

    with contextlib.chdir(folder):
        return BLOCK.sub(run_or_quote, page)


def agree(quoted, real):
    """The same words, and numbers within Monte Carlo error, as another processor rounds a sampler's steps otherwise."""
    old, new = (re.split(r"(-?\d+(?:\.\d+)?)", " ".join(text.split())) for text in (quoted, real))
    return old[::2] == new[::2] and all(
        abs(float(old[place]) - float(new[place])) <= allowed_error(old, place) for place in range(1, len(old), 2)
    )


def allowed_error(pieces, place):
    """`pieces` are words and numbers in turn. An interval's end errs by a share of its width, even near zero."""
    number, decimals = float(pieces[place]), len(pieces[place].partition(".")[2])
    widths = [abs(number - float(pieces[place + 2 * side])) for side in (-1, 1) if pieces[place + side] == " to "]
    return max(0.05 * abs(number), 2.5 * 10**-decimals, 0.02 * max(widths, default=0))


def check(pages, refresh):
    """Whether every page now quotes the real output."""
    is_current = True
    for page in pages:
        quoted = page.read_text("utf-8")
        with tempfile.TemporaryDirectory() as folder:
            real = with_real_output(quoted, folder)
            if refresh and (folder / DIAGRAM).exists():
                shutil.copy(folder / DIAGRAM, ROOT / "docs")
        is_same = real == quoted if refresh else agree(quoted, real)
        print(f"{page.name}: {'as quoted' if is_same else 'refreshed' if refresh else 'DIFFERS'}", flush=True)
        if refresh:
            page.write_text(real, "utf-8", newline="\n")
        elif not is_same:
            print(
                *difflib.unified_diff(quoted.splitlines(), real.splitlines(), "quoted", "real", lineterm=""), sep="\n"
            )
            is_current = False
    return is_current


def run_released_examples():
    """A program that follows the released manual must still run, whatever it prints."""
    for page in RELEASED:
        code = [block for block in BLOCK.finditer(page.read_text("utf-8")) if block[1] in ("sh", "python")]
        assert len(code) >= 2
        with tempfile.TemporaryDirectory() as folder:
            with_real_output("\n".join(block[0] for block in code), folder)
        print(f"released {page.name}: runs", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES)
    parser.add_argument("--refresh", action="store_true")
    given = parser.parse_args()
    if not check(given.pages, given.refresh):
        sys.exit("If the new output is right, run this again with --refresh, and reread the text around it.")
    if given.pages == PAGES and not given.refresh:
        run_released_examples()
