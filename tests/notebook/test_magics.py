"""The magics and their completion, in an IPython shell without a kernel."""

import subprocess
import sys

import numpy as np
import pytest
from examples import MEAN, NEWCOMB, Y
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell

import ppc_widgets as ppc
from ppc_widgets.api.model import get_model


@pytest.fixture
def shell():
    shell = InteractiveShell.instance()
    shell.reset()
    shell.run_cell(
        "%reload_ext ppc_widgets\nimport ppc_widgets as ppc\nnewcomb = ppc.datasets.load('newcomb')"
    ).raise_error()
    return shell


def run_and_get(shell, cell, name="c"):
    """Run `cell`, and return the variable `name`."""
    shell.run_cell(cell).raise_error()
    return shell.user_ns[name]


def is_same_fit(first, second):
    return first.fit.predictive_source.draws.chains["mu"] is second.fit.predictive_source.draws.chains["mu"]


def test_ppcheck_defines_a_check_with_lineup_fit_and_tests(shell):
    light = run_and_get(
        shell, f"%%ppcheck light --data newcomb\n{NEWCOMB}\n\nshow hist(y)\ntest smallest = min(y)", "light"
    )
    assert len(light.lineup.panels) == 20
    assert light.fit.model is light.model or light.fit.model.source == light.model.source
    assert light.tests["smallest"].observed == -44
    assert np.array_equal(
        light.lineup.panels[light.lineup.reveal().position - 1]["y"], shell.user_ns["newcomb"]["y"]
    )


def test_ppcheck_applies_data_replications_seed_and_open_options(shell):
    cell = (
        "%%ppcheck c --data {'y': [1, 2, 6], '--x': 0} --replications 5 --seed=3 --open  # a"
        f" comment\n{MEAN}"
    )
    first = run_and_get(shell, cell)
    second = run_and_get(shell, cell)
    assert first.lineup.revealed
    assert np.array_equal([p["y"] for p in first.lineup.panels], [p["y"] for p in second.lineup.panels])
    assert len(first.lineup.panels) == 6


def test_fit_is_reused_until_the_model_data_seed_or_a_function_changes(shell):
    shell.user_ns["y"] = np.array(Y)
    shell.run_cell("shift = [0.0]\ndef f(mu): return mu + shift[0]")
    body = MEAN.replace("Normal(mu, 1)", "Normal(f(mu), 1)")
    previous = run_and_get(shell, f"%%ppcheck c\n{body}\ntest a = min(y)")
    rerun = run_and_get(
        shell, f"%%ppcheck c\n# respelled\n{body.replace(', ', ',')}\nshow line(y)\ntest b = max(y)"
    )
    assert is_same_fit(previous, rerun)
    assert list(rerun.tests) == ["b"]
    assert is_same_fit(previous, run_and_get(shell, "%%ppcheck d --model c\ntest m = mean(y)", "d"))
    for change in ("y[0] = 50", "shift[0] = 1.0", "def f(mu): return 2*mu"):
        shell.run_cell(change)
        changed = run_and_get(shell, f"%%ppcheck c\n{body}")
        assert not is_same_fit(previous, changed)
        previous = changed
    assert not is_same_fit(previous, run_and_get(shell, f"%%ppcheck c --seed 1\n{body}"))


def test_redefined_statistic_is_used_without_a_refit(shell):
    cell = f"%%ppcheck c --data newcomb\n{NEWCOMB}\ntest t = mine(y)"
    shell.run_cell("mine = lambda y: y.min()")
    first = run_and_get(shell, cell)
    shell.run_cell("mine = lambda y: y.max()")
    second = run_and_get(shell, cell)
    assert is_same_fit(first, second)
    assert (first.tests["t"].observed, second.tests["t"].observed) == (-44, 40)


def test_ppmodel_defines_a_model_that_the_model_option_extends(shell):
    normal = run_and_get(shell, f"%%ppmodel normal --data newcomb\n{NEWCOMB}", "normal")
    robust = run_and_get(shell, "%%ppcheck c --model normal\nnu ~ Gamma(2, 0.1)\ny ~ StudentT(nu, mu, sigma)")
    assert isinstance(normal, ppc.Model)
    assert robust.fit.draws["nu"].mean() < 5
    assert "nu" not in normal.graph.nodes


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (f"%%ppcheck --data newcomb\n{NEWCOMB.replace('Normal', 'Nromal')}", "line 4:  y ~ Nromal"),
        (f"%%ppcheck --data newcombe\n{NEWCOMB}", "Did you mean newcomb?"),
        (f"%%ppcheck --dta newcomb\n{NEWCOMB}", "Did you mean --data?"),
        (f"%%ppcheck newcomb --data newcomb\n{NEWCOMB}", "overwrite the data"),
        (f"%%ppcheck --data newcomb --replications 100\n{NEWCOMB}", "from 1 to 99"),
        (f"%%ppcheck --model newcomb\n{NEWCOMB}", "needs a model"),
        (f"%%ppmodel --data newcomb\n{NEWCOMB}", "needs a name"),
    ],
)
def test_invalid_cell_shows_its_error_without_a_traceback(shell, capsys, cell, message):
    assert isinstance(shell.run_cell(cell).error_in_exec, ppc.ModelError)
    output = "".join(capsys.readouterr())
    assert message in output
    assert ".py" not in output


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("y ~ Stu", "StudentT"),
        ("y ~ Normal(inter", "intercept"),
        ("test t = kurt", "kurtosis"),
        ("show sca", "scatter"),
        ("obs", "observe"),
    ],
)
def test_tab_completes_names_only_in_a_magic_cell(shell, line, expected):
    cell = f"%%ppcheck --data newcomb\nintercept ~ Flat()\n{line}"
    with provisionalcompleter():
        assert expected in [completion.text for completion in shell.Completer.completions(cell, len(cell))]
        assert "StudentT" not in [completion.text for completion in shell.Completer.completions("x = Stu", 7)]


@pytest.mark.parametrize(
    ("option", "expression"),
    [
        ("--model", "model"),
        ("--model", "model.fit(seed=1)"),
        ("--model", "ppc.Check(model, seed=1)"),
        ("--data", "{'outcome': [1, 2, 6]}"),
    ],
)
def test_tab_completes_names_from_the_model_or_data_option(shell, option, expression):
    shell.user_ns["model"] = ppc.Model("formula outcome ~ 1", {"outcome": Y})
    shell.run_cell(f"value = {expression}").raise_error()
    cell = f"%%ppcheck {option} value\ntest min(outc"
    with provisionalcompleter():
        assert "outcome" in [completion.text for completion in shell.Completer.completions(cell, len(cell))]


def test_family_help_shows_its_signature(shell):
    assert "Normal(mu, sigma)" in shell.object_inspect_text("ppc.Normal")


def list_heavy_imports(code):
    script = (
        f"import sys\n{code}\nprint(*(name for name in ('scipy', 'matplotlib', 'jax', 'IPython') if name in"
        " sys.modules))"
    )
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()


def test_loading_the_extension_imports_nothing_heavy():
    assert list_heavy_imports(
        "import IPython; IPython.InteractiveShell.instance().run_cell('%load_ext ppc_widgets')"
    ) == ["IPython"]


def test_small_fit_needs_neither_jax_nor_ipython():
    assert list_heavy_imports(
        f"import ppc_widgets as p; p.Model({NEWCOMB!r}, p.datasets.load('newcomb')).fit().test('min(y)')"
    ) == ["scipy"]


def test_ppfake_matches_the_api_and_rejects_invalid_arguments(shell):
    model = run_and_get(shell, "%%ppmodel c\nmu ~ Normal(0, 1)\ny[3] ~ Normal(mu, 1)")
    study = run_and_get(shell, 's = %ppfake c --runs 3 --seed 1 --track "mu**2"', "s")
    assert np.array_equal(study.ranks["mu**2"], model.fake_data(3, track="mu**2", seed=1).ranks["mu**2"])
    assert run_and_get(shell, 's = %ppfake c --at {"mu": 4}', "s").truth == {"mu": 4}
    for line, message in (
        ("%ppfake", "Name a model"),
        ("%ppfake newcomb", "got a dict"),
        ("%ppfake c --runs 0", "1 or more"),
    ):
        with pytest.raises(ppc.ModelError, match=message):
            run_and_get(shell, line)


def test_ppcompare_builds_a_network_of_checks_and_models(shell, capsys):
    light = run_and_get(shell, f"%%ppcheck c --data newcomb\n{NEWCOMB}")
    run_and_get(shell, "%%ppmodel robust --model c\ny ~ StudentT(4, mu, sigma)", "robust")
    network = run_and_get(shell, "n = %ppcompare c, robust --seed 1\nn", "n")
    assert "c – robust: Normal → StudentT" in capsys.readouterr().out
    assert network.fit("c") is light.fit
    cell = network.cell(network.follow("c", "Normal → SkewNormal"))
    assert (
        run_and_get(shell, cell, "SkewNormal").model.compiled.fingerprint
        == network.models["SkewNormal"].compiled.fingerprint
    )
    with pytest.raises(ppc.ModelError, match="Did you mean robust"):
        run_and_get(shell, "%ppcompare c robst")


@pytest.mark.parametrize("call", ["f", "edited_module.f"])
def test_function_edited_in_a_module_gives_a_new_fit(shell, tmp_path, monkeypatch, call):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "edited_module", raising=False)
    cell = f"%%ppcheck c --seed 1\nmu ~ Flat()\ny ~ Normal({call}(mu), 0.001)\nobserve y = 10"
    for factor in (1, 2):
        (tmp_path / "edited_module.py").write_text(f"def f(m):\n    return {factor} * m\n")
        shell.run_cell("import importlib, edited_module\nf = importlib.reload(edited_module).f").raise_error()
        check = run_and_get(shell, cell)
        assert check.fit.draws["mu"].mean() == pytest.approx(10 / factor, abs=0.01)
    assert is_same_fit(check, run_and_get(shell, cell))


@pytest.mark.parametrize("body", ["test y", "y ~ Normal(k*mu, 0.001)"])
def test_cell_that_extends_a_model_uses_current_variable_values(shell, body):
    shell.run_cell("k = 1\ndef f(m):\n    return k * m")
    run_and_get(shell, "%%ppmodel base\nmu ~ Flat()\ny ~ Normal(f(mu) + 0*k, 0.001)\nobserve y = 10", "base")
    for k in (1, 2):
        shell.user_ns["k"] = k
        check = run_and_get(shell, f"%%ppcheck c --model base --seed 1\n{body}")
        assert check.fit.draws["mu"].mean() == pytest.approx(10 / k, abs=0.01)


def test_redefined_cached_function_gives_a_new_fit(shell):
    cell = "%%ppcheck c --seed 1\nmu ~ Flat()\ny ~ Normal(f(mu), 0.001)\nobserve y = 6"
    shell.run_cell("import functools\ndef f(mu): return gain(1)*mu").raise_error()
    for gain in (1, 2):
        shell.run_cell(f"@functools.cache\ndef gain(n): return gain(n - 1) if n else {gain}").raise_error()
        first = run_and_get(shell, cell)
        assert first.fit.draws["mu"].mean() == pytest.approx(6 / gain, abs=0.001)
        assert is_same_fit(first, run_and_get(shell, cell))


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize("magic", ["ppcheck", "ppmodel"])
def test_magic_with_model_option_needs_no_body(shell, magic, ending):
    fit = shell.user_ns["fit"] = ppc.Model(MEAN, {"y": Y}).fit(seed=1)
    result = run_and_get(shell, f"%%{magic} c --model fit  # it's the same model{ending}")
    assert get_model(result).source == fit.model.source


def test_magic_without_body_or_model_reports_an_empty_model(shell):
    with pytest.raises(ppc.ModelError, match="The model is empty"):
        shell.run_cell("%%ppcheck c").raise_error()
