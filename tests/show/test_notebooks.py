"""One saved notebook, as JupyterLab shows it with and without trust, and as LaTeX."""

import os
import secrets
import subprocess
import sys

import nbclient
import nbconvert
import nbformat
import pytest
from browsers import CHROMIUM, launch_chromium
from playwright.sync_api import expect, sync_playwright

TYPED = "cost in $ and price in $"
CELLS = {
    "picture": f"import tinygrad_edu as tg; y = tg.Value(2, {TYPED!r}).tanh(); tg.draw(y)",
    "walk": "tg.explain(y)",
    "network": "tg.explain_network(tg.nn.MLP(1, [1], init=0), [2], [3])",
    "sheet": "tg.delta.worksheet(tg.nn.MLP(1, [1], init=0), [2], [3], notation='bishop')",
    "report": f"tg.support.report.Report(True, {TYPED!r}, [{TYPED!r}], [[r'\\(x\\) and $$y$$']])",
    "formula": "from IPython.display import HTML; HTML('$x$')",  # shows when MathJax has run
}


@pytest.fixture(scope="module")
def notebook():
    cells = [nbformat.v4.new_code_cell(code) for code in CELLS.values()]
    return nbclient.NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=60).execute()


@pytest.fixture(scope="module")
def lab(notebook, tmp_path_factory):
    """Opens the notebook in a JupyterLab of its own, and gives each cell's output by name."""
    if not CHROMIUM:
        pytest.skip("needs chromium")
    folder, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    homes = {f"JUPYTER_{kind}_DIR": str(folder / kind) for kind in ("DATA", "CONFIG", "RUNTIME")}
    where = {"cwd": folder, "env": os.environ | homes}
    for name in ("trusted", "untrusted"):  # trust goes by content, so they must differ
        copy = nbformat.from_dict({**notebook, "metadata": {"title": name}})
        copy.metadata.kernelspec = {"name": "python3", "display_name": "Python"}
        nbformat.write(copy, folder / f"{name}.ipynb")
    subprocess.run([sys.executable, "-m", "nbformat.sign", "trusted.ipynb"], check=True, **where)
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *("--port=0", f"--IdentityProvider.token={token}", "--LabApp.extension_manager=readonly"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **where) as server,
        sync_playwright() as playwright,
    ):
        try:
            line = next(line for line in server.stderr if "http://127.0.0.1:" in line)
            address = line[line.index("http://") :].partition("?")[0]
            browser = launch_chromium(playwright)

            def outputs(name):
                page = browser.new_page(viewport={"width": 1200, "height": 5000})
                page.goto(f"{address}/workspaces/{name}/tree/{name}.ipynb?token={token}")
                found = page.locator(".jp-OutputArea-output")
                found.nth(len(CELLS) - 1).wait_for(timeout=120_000)
                return {cell: found.nth(index) for index, cell in enumerate(CELLS)}

            yield outputs
        finally:
            server.terminate()
            server.communicate()


def assert_dollars_are_as_typed(shown):
    shown["formula"].locator("mjx-container").wait_for()
    assert [shown[cell].locator("mjx-container").count() for cell in ("walk", "report")] == [0, 0]
    assert shown["report"].inner_text().split() == rf"{TYPED} \(x\) and $$y$$ {TYPED}".split()


def test_an_untrusted_notebook_shows_the_picture_and_the_steps(lab):
    shown = lab("untrusted")
    picture = shown["picture"].locator("img[src^='data:image/png']")
    expect(picture).to_be_visible()
    assert picture.evaluate("img => img.naturalWidth / img.width") == pytest.approx(1.5, rel=0.01)
    expect(shown["walk"].locator("iframe")).to_have_count(0)
    expect(shown["walk"]).to_contain_text(f"∂L/∂{TYPED} = 0.07065", use_inner_text=True)
    assert "display" not in shown["walk"].inner_text() + shown["sheet"].inner_text()
    assert shown["sheet"].inner_text().count("Forward pass") == 1
    expect(shown["sheet"].locator("sub").first).to_be_visible()
    assert_dollars_are_as_typed(shown)


def test_a_trusted_notebook_shows_the_page_in_place_of_the_text(lab):
    shown = lab("trusted")
    expect(shown["picture"].locator("img[src^='data:image/svg']")).to_be_visible()
    expect(shown["sheet"].locator("mfrac").first).to_be_visible()
    assert shown["sheet"].inner_text().count("Forward pass") == 1
    page = shown["walk"].locator("iframe").content_frame
    page.locator("#next").click()
    expect(page.locator("#counter")).to_contain_text("2 /")
    other = shown["network"].locator("iframe").content_frame
    other.locator("#next").click()
    shown["network"].page.keyboard.type("Gt0\n")  # keys that JupyterLab has its own uses for
    expect(other.locator("#verdict")).to_have_text("✓ Right.")
    expect(page.locator("#guess")).not_to_be_checked()
    expect(shown["walk"].get_by_text("Backward pass")).to_be_hidden()
    assert_dollars_are_as_typed(shown)


def test_a_notebook_with_a_picture_converts_to_latex(notebook, monkeypatch):
    monkeypatch.setenv("PATH", "")  # so that no Inkscape can help
    latex, resources = nbconvert.LatexExporter().from_notebook_node(notebook)
    (name,) = [name for name in resources["outputs"] if name in latex]
    assert resources["outputs"][name].startswith(b"%PDF")
    assert r"\subsection*{Backward pass}" in latex and "∂" not in latex
