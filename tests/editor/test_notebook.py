"""`%%cvx` in a real notebook."""

import nbformat
from nbclient import NotebookClient

CELLS = {
    "set-up": "%load_ext cvxc\nimport numpy as np, pandas as pd\nn, lambda_, unused = 99, 0.0, object()\n"
    "X = pd.DataFrame({'one': [1, 1, 1], '<dose>': [0, 1, 2]}); y = np.array([1, 2, 4])",
    "fit": "%%cvx fit\nminimize sum_squares(X*theta - y) + lambda*norm1(theta)",
    "use": "assert _ is fit and np.allclose(fit['theta'], np.linalg.lstsq(X, y)[0]); theta = fit['theta']",
    "again": "%%cvx\nparameter X(m, n)\nparameter lambda = 5\nvariable theta(n)\nminimize norm1(theta) + lambda",
    "problem": "import cvxc; cvxc.compile('minimize norm1(X*w - y)', {'X': X, 'y': y})",
    "long problem": "cvxc.compile('variable x\\n' + 'x >= 1\\n' * 1000)",
    "outputs alone": "cvxc.compile('output a = 1')",
    "faults": "%%cvx\nvariable x(2)\nminimize sqrt(norm1(x))\nx >= np\n2x <= y",
    "bad data": "%%cvx\nvariable x\nminimize abs(x - unused)",
    "bad line": "%%cvx --json\nvariable x",
}


def test_a_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in CELLS.values()])
    NotebookClient(notebook, timeout=120, allow_errors=True, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}
    assert outputs["set-up"] == outputs["use"] == []
    taken, model, shown = outputs["fit"]
    assert r"\lambda \lVert \theta \rVert_{1}" in model.data["text/latex"]
    assert taken.text == "from the notebook: X, y and lambda_\n"
    assert "&lt;dose&gt;" in shown.data["text/html"]
    assert outputs["again"][0].text == "from the notebook: X and lambda_\n"
    assert "optimal, objective 0" in outputs["again"][2].data["text/plain"]
    assert "= 5" not in outputs["again"][1].data["text/latex"]

    model, details = outputs["problem"]
    assert model.data["text/latex"].startswith("$$\n\\begin{aligned}")
    assert "inferred: `w` is the variable" in details.data["text/html"]
    for name in ("long problem", "outputs alone"):
        (text,) = outputs[name]
        assert text.data.keys() == {"text/html", "text/plain"}

    errors = {name: "\n".join(outputs[name][-1].traceback) for name in ("faults", "bad data", "bad line")}
    assert all(text.startswith("error: ") and "Traceback" not in text for text in errors.values())
    assert [line for line in range(1, 6) if f"<cell>:{line}:" in errors["faults"]] == [3, 4, 5]
    assert "`unused`" in errors["bad data"]
    assert "one name" in errors["bad line"]
