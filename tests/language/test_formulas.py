"""Formulas generate the expected design, priors and likelihood."""

import numpy as np
import pandas as pd
import pytest
from examples import load_table
from montecarlo import SIGMAS, assert_mean, compute_mcse
from scipy import stats

import ppc_widgets as ppc

rng = np.random.default_rng(1)
ROW_COUNT = 90
DATA = pd.DataFrame(
    {
        "x": rng.normal(10, 2, ROW_COUNT),
        "z": rng.normal(size=ROW_COUNT),
        "g": np.tile(["a", "b", "c"], ROW_COUNT // 3),
        "h": rng.integers(9, size=ROW_COUNT),
        "flag": rng.random(ROW_COUNT) < 0.5,
        "odd name": rng.random(ROW_COUNT),
        "z.age": rng.random(ROW_COUNT),
        "sigma": rng.random(ROW_COUNT),
        "t": rng.uniform(1, 3, ROW_COUNT),
        "n": rng.integers(5, 10, ROW_COUNT),
        "k": rng.binomial(5, 0.5, ROW_COUNT),
    }
)
DATA["y"] = 20 + DATA.x + rng.normal(size=9)[DATA.h] + rng.normal(size=ROW_COUNT)
DATA["yes"] = np.where(rng.random(ROW_COUNT) < stats.logistic.cdf(DATA.z), "yes", "no")


def compute_design_columns(formula):
    """Return the design column of each slope of `formula`, by the slope's name."""
    model = ppc.Model(f"formula {formula}", DATA)
    names = [name for name in model.graph.parameters if name.startswith("b_")]
    fixes = "\n".join(f"fix {name} = 0" for name in [*names, "intercept"] if name in model.graph.nodes)
    return {
        name: model.extend(fixes).extend(f"fix {name} = 1").graph.nodes["eta"].value.array for name in names
    }


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("y ~ x*z", {"b_x": DATA.x, "b_z": DATA.z, "b_x_z": DATA.x * DATA.z}),
        ("y ~ x*z - x + z:x  # a comment, with a comma", {"b_z": DATA.z, "b_x_z": DATA.x * DATA.z}),
        ("y ~ g", {"b_g_b": DATA.g == "b", "b_g_c": DATA.g == "c"}),
        ("y ~ 0 + g + flag", {**{f"b_g_{k}": DATA.g == k for k in "abc"}, "b_flag": DATA.flag}),
        ("y ~ x + x:g", {"b_x": DATA.x, **{f"b_x_g_{k}": DATA.x * (DATA.g == k) for k in "bc"}}),
        ("y ~ x:g", {f"b_x_g_{k}": DATA.x * (DATA.g == k) for k in "abc"}),
        ("y ~ C(n)", {f"b_n_{k}": DATA.n == k for k in range(6, 10)}),
        (
            "y ~ I((x + 1)*2) + {z**2} + np.log(x)",
            {"b_x_1_2": 2 * DATA.x + 2, "b_z_2": DATA.z**2, "b_log_x": np.log(DATA.x)},
        ),
        ("y ~ scale(x):I(z - 1)", {"b_scale_x_z_1": (DATA.x - DATA.x.mean()) / DATA.x.std() * (DATA.z - 1)}),
        (
            "y ~ `odd name` + z.age + sigma",
            {"b_odd_name": DATA["odd name"], "b_z_age": DATA["z.age"], "b_sigma": DATA.sigma},
        ),
        (
            "y ~ (x + z + t)**2 - x - z - t",
            {"b_x_z": DATA.x * DATA.z, "b_x_t": DATA.x * DATA.t, "b_z_t": DATA.z * DATA.t},
        ),
    ],
)
def test_formula_generates_expected_design_columns(formula, columns):
    actual = compute_design_columns(formula)
    assert actual.keys() == columns.keys()
    for name, values in columns.items():
        assert actual[name] == pytest.approx(np.asarray(values, float))


def test_linear_fit_matches_least_squares_and_its_source_gives_the_same_draws():
    model = ppc.Model("formula y ~ x + z", DATA)
    fit = model.fit(seed=1)
    estimates = np.linalg.lstsq(np.column_stack([np.ones(ROW_COUNT), DATA.x, DATA.z]), DATA.y)[0]
    for name, estimate in zip(("intercept", "b_x", "b_z"), estimates, strict=True):
        # The prior's shrinkage is slightly below 0.01 posterior sds.
        assert_mean(fit.chains[name], estimate, 0.01 * fit.draws[name].std())
    assert np.array_equal(ppc.Model(model.source, DATA).fit(seed=1).draws["b_x"], fit.draws["b_x"])


def test_default_priors_are_equivariant_to_units():
    one, other = (
        ppc.Model("formula y ~ x", d).fit(seed=1)
        for d in (DATA, DATA.assign(y=DATA.y * 1e-15, x=DATA.x + 2460000))
    )
    assert_mean(other.chains["b_x"] * 1e15, one.draws["b_x"].mean(), compute_mcse(one.chains["b_x"]))


@pytest.mark.parametrize(
    ("formula", "density"),
    [
        (
            "k ~ z + offset(log(t)), family=poisson",
            lambda e: stats.poisson.logpmf(DATA.k, DATA.t * np.exp(e)),
        ),
        ("p(k, n) ~ z", lambda e: stats.binom.logpmf(DATA.k, DATA.n, stats.logistic.cdf(e))),
        ("k | trials(n) ~ z, link=probit", lambda e: stats.binom.logpmf(DATA.k, DATA.n, stats.norm.cdf(e))),
        (
            "k ~ z, family=Binomial, trials=9, link=cloglog",
            lambda e: stats.binom.logpmf(DATA.k, 9, stats.gumbel_l.cdf(e)),
        ),
        (
            "yes ~ z, family='binomial'",
            lambda e: stats.bernoulli.logpmf(DATA.yes == "yes", stats.logistic.cdf(e)),
        ),
        ("t ~ z, family=Exponential, event=flag", lambda e: -e * DATA.flag - DATA.t / np.exp(e)),
    ],
)
def test_log_density_matches_scipy_for_links_offsets_and_trials(formula, density):
    model = ppc.Model(f"formula {formula}\nintercept ~ Flat()\nb_z ~ Flat()", DATA)
    assert model.log_density({"intercept": 0.3, "b_z": -0.2}) == pytest.approx(
        density(0.3 - 0.2 * DATA.z).sum()
    )


@pytest.mark.parametrize(
    "family",
    [
        "StudentT",
        "LogNormal",
        "Gamma",
        "Weibull",
        "Beta",
        "BetaBinomial",
        "NegativeBinomial",
        "ZeroInflatedPoisson",
        "ZeroInflatedNegativeBinomial",
    ],
)
def test_each_family_converges_and_reproduces_the_mean(family):
    outcome = {"Beta": "sigma", "BetaBinomial": "p(k, n)"}.get(family, "k" if family[0] in "NZ" else "t")
    fit = ppc.Model(f"formula {outcome} ~ z, family={family}", DATA).fit(seed=1)
    assert fit.diagnostics.ok
    assert 0.1 < fit.test(f"mean({fit.model.graph.outcomes[0]})", seed=1).p_value < 0.9


def test_varying_terms_declare_expected_shapes():
    def get_shapes(terms):
        graph = ppc.Model(f"formula y ~ {terms}", DATA).graph
        return {name: node.value.shape for name, node in graph.parameters.items() if name[:2] in ("u_", "co")}

    assert get_shapes("(1 + x | h)") == {"u_h": (9, 2), "corr_h": (2, 2)}
    assert get_shapes("(x || h)") == get_shapes("(1 | h) + (0 + x | h)") == {"u_h": (9,), "u_h_x": (9,)}
    assert get_shapes("(1 | g/h)") == {"u_g": (3,), "u_g_h": (DATA.groupby(["g", "h"]).ngroups,)}
    assert get_shapes("(g | h) + (1 | h*flag)").keys() == {"u_h", "corr_h", "u_flag", "u_h_flag"}


def test_statement_overrides_generated_one_and_new_formula_replaces_all():
    model = ppc.Model("b_x ~ Normal(5, 0.001)\nformula y ~ x\ntest min(y)", DATA)
    assert model.fit(seed=1).draws["b_x"].mean() == pytest.approx(5, abs=0.005)
    robust = model.extend("y ~ StudentT(4, eta, sigma_)")
    assert robust.graph.nodes["y"].prototype.name == "StudentT"
    other = robust.extend("formula y ~ z")
    assert other.graph.parameters.keys() == ppc.Model("formula y ~ z", DATA).graph.parameters.keys()
    assert other.graph.nodes["y"].prototype.name == "Normal"
    assert "test min(y)" in other.source


def test_two_formulas_share_no_node():
    assert len(ppc.Model("formula y ~ x\nformula log(t) ~ x", DATA).graph.parameters) == 6


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("formula y ~ x**2", "I\\(x\\*\\*2\\)"),
        ("formula y ~ x^2", "arithmetic"),
        ("formula y ~ x/100", "arithmetic"),
        ("formula y ~ x +", "cannot be parsed"),
        ("formula y ~ .", "Name each"),
        ("formula y x", "one ~"),
        ("formula y ~ xx", "xx is not a column"),
        ("formula y ~ x | h", "brackets"),
        ("formula y ~ (x | 1)", "cannot be parsed"),
        ("formula y ~ x, family=Poison", "Did you mean Poisson"),
        ("formula y ~ x, famly=Poisson", "Did you mean family"),
        ("formula y ~ x, link=logit", "no link logit"),
        ("formula k ~ x, family=Binomial", "needs trials"),
        ("formula yes ~ x", "family=Bernoulli"),
        ("formula y ~ x, family=Poisson", "must be"),
        ("formula y ~ 0", "no terms"),
        ("formula y ~ I(0*x)", "same in every row"),
        ("formula y ~ x\nb_X ~ Normal(0, 1)", "Did you mean b_x"),
        ("formula y ~ x\nformula y ~ z", "two formulas"),
        ("formula y ~ " + "*".join("abcdefghijklmnopqrstuv"), "too many"),
        ("formula y ~ C(x):C(h)", "over 150"),
    ],
)
def test_invalid_formula_raises_model_error_with_its_line(source, message):
    with pytest.raises(ppc.ModelError, match=message) as caught:
        ppc.Model(source, DATA)
    assert caught.value.line is not None


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "x is missing in row 3"), ("1,5", "row 3 is '1,5'"), ("n/a", "row 3 is 'n/a'")],
)
def test_invalid_predictor_value_raises_model_error_with_its_row(value, message):
    x = DATA.x.astype(object)
    x[3] = value
    with pytest.raises(ppc.ModelError, match=message):
        ppc.Model("formula y ~ x", DATA.assign(x=x))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "family", "family_name"),
    [
        ("y ~ x*g", "gaussian", "Normal"),
        ("k ~ z + offset(np.log(t))", "negativebinomial", "NegativeBinomial"),
        ("p(k, n) ~ z + (1 | h) + (0 + z | h)", "binomial", "Binomial"),
    ],
)
@pytest.mark.interop
def test_fit_matches_bambi_under_the_same_priors(formula, family, family_name):
    bambi = pytest.importorskip("bambi")
    model = ppc.Model(f"formula {formula}, family={family_name}", DATA.drop(columns="sigma"))

    def convert_prior(*names):
        prototypes = [model.graph.nodes[name].prototype for name in names]
        values = {
            k: np.squeeze([prototype.values[k] for prototype in prototypes]) for k in prototypes[0].values
        }
        return bambi.Prior(prototypes[0].name, **values)

    pairs = {
        "gaussian": {
            "x": ["b_x"],
            "g": ["b_g_b", "b_g_c"],
            "x:g": ["b_x_g_b", "b_x_g_c"],
            "sigma": ["sigma"],
        },
        "negativebinomial": {"z": ["b_z"], "alpha": ["phi"]},
        "binomial": {"z": ["b_z"]},
    }[family]
    priors = {
        "Intercept": convert_prior("b0"),
        **{term: convert_prior(*names) for term, names in pairs.items()},
    }
    if family == "binomial":
        for term, u in (("1|h", "h"), ("z|h", "h_z")):
            priors[term] = bambi.Prior("Normal", mu=0, sigma=convert_prior(f"sd_{u}"))
            pairs[f"{term}_sigma"] = [f"sd_{u}"]
    settings = {"draws": 1500, "tune": 700, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
    bambi_result = (
        bambi.Model(formula, DATA, family=family, priors=priors).fit(target_accept=0.9, **settings).posterior
    )
    fit = model.fit(ess=3000, seed=1)
    for name, node_names in {**pairs, "Intercept": ["intercept"]}.items():
        for i, node in enumerate(node_names):
            reference = bambi_result[name].values.reshape(2, 1500, -1)[:, :, i]
            for quartile in np.quantile(reference, [0.25, 0.5, 0.75]):
                assert_mean(
                    fit.chains[node] < quartile,
                    (reference < quartile).mean(),
                    compute_mcse(reference < quartile),
                )


def build_deep_interaction_model():
    polls = load_table("election88").merge(load_table("election88_states"))
    for name, column in (("z_age", "age"), ("z_edu", "edu"), ("rvote", "rep_vote_76_84")):
        polls[name] = (polls[column] - polls[column].mean()) / (2 * polls[column].std())
    return ppc.Model(
        """formula bush ~ (z_age*z_edu*rvote + (z_age*z_edu | state) + (z_age*rvote | edu) + (z_edu*rvote | age)
            + (z_age | edu*state) + (z_edu | age*state) + (rvote | age*edu) + (1 | age*edu*state)), family=Bernoulli""",
        polls,
    )


def test_deep_interaction_model_declares_expected_shapes():
    nodes = build_deep_interaction_model().graph.nodes
    assert [nodes[f"u_{g}"].value.shape for g in ("state", "edu", "age")] == [(49, 4), (4, 4), (4, 4)]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_deep_interaction_model_converges():
    fit = build_deep_interaction_model().fit(ess=100, seed=1)
    assert fit.diagnostics.ok, fit.diagnostics
    assert fit.draws["b_rvote"].mean() > SIGMAS * compute_mcse(fit.chains["b_rvote"])
    assert 0.05 < fit.test("sd(mean(bush, by=state))", n=500, seed=1).p_value < 0.95


def test_design_handles_removed_terms_booleans_and_labels_without_literals():
    assert compute_design_columns("y ~ x*g - g:x + log(t) - log( t )").keys() == {"b_x", "b_g_b", "b_g_c"}
    assert compute_design_columns("y ~ x:flag")["b_x_not_flag"] == pytest.approx(DATA.x * ~DATA.flag)
    for labels in (
        pd.cut(DATA.x, 3),
        DATA.g.map({"a": "18-24", "b": "25-34", "c": "65+"}),
        pd.to_datetime(DATA.h % 3, unit="D").astype("category"),
    ):
        model = ppc.Model("formula y ~ band", DATA.assign(band=labels))
        assert len(model.graph.parameters) == 4


def test_term_that_is_another_outcome_references_its_node():
    model = ppc.Model("formula log(t) ~ x\nformula y ~ log(t)", DATA)
    assert "log_t" in model.graph.find_ancestors(["y"])


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(center(x)*center(z))", (DATA.x - DATA.x.mean()) * (DATA.z - DATA.z.mean())),
        ("I(scale(x)**2)", ((DATA.x - DATA.x.mean()) / DATA.x.std()) ** 2),
        ("exp(center(log(`odd name`)))", DATA["odd name"] / stats.gmean(DATA["odd name"])),
    ],
)
def test_center_and_scale_apply_inside_a_term(term, column):
    model = ppc.Model(f"formula y ~ 0 + {term}", DATA)
    simulated = model.simulate(1, seed=1)
    slope = next(simulated[name][0] for name in simulated if name.startswith("b_"))
    assert simulated["eta"][0] == pytest.approx(slope * column.to_numpy())


def test_baseline_argument_raises_model_error_with_hint():
    with pytest.raises(ppc.ModelError, match="categorical with that level first"):
        ppc.Model("formula y ~ C(k, ref=2)", DATA)


YEAR = np.linspace(1950, 2010, ROW_COUNT)
SCALED_YEAR = (YEAR - 1980) / 30


@pytest.mark.parametrize(
    ("terms", "mean", "other_columns"),
    [
        ("year + I(year**2)", 0.02 * (YEAR - 1970) ** 2 + (YEAR - 1980), [SCALED_YEAR**2]),
        ("year*flag", (1 + DATA.flag) * (YEAR - 1980), [DATA.flag, DATA.flag * SCALED_YEAR]),
        ("0 + flag + year", YEAR - 1980, [DATA.flag]),
    ],
    ids=["quadratic", "interaction", "no_intercept"],
)
def test_default_priors_do_not_shrink_uncentered_terms(terms, mean, other_columns):
    y = mean + DATA.z
    fit = ppc.Model(f"formula y ~ {terms}", {"y": y, "year": YEAR, "flag": DATA.flag}).fit(seed=1)
    columns = np.column_stack([np.ones(ROW_COUNT), SCALED_YEAR, *other_columns])
    least_squares = columns @ np.linalg.lstsq(columns, y)[0]
    for row in (0, ROW_COUNT // 2, ROW_COUNT - 1):
        assert_mean(fit.chains["eta"][..., row], least_squares[row], 0.02 * fit.draws["eta"][:, row].std())


def test_mixed_numeric_and_text_column_raises_model_error_with_hint():
    with pytest.raises(ppc.ModelError, match=r"write C\(children\)"):
        ppc.Model(
            "formula y ~ children", {"y": DATA.y, "children": np.tile(["1", "2", "3+"], ROW_COUNT // 3)}
        )


def test_varying_slopes_on_years_are_recovered_or_reported_as_a_problem():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(15), 20)
    t = np.tile(np.arange(20.0), 15)
    slopes = rng.normal(0.3, 0.2, 15)
    data = {
        "g": g,
        "year": 2000 + t,
        "y": rng.normal(0, 2, 15)[g] + slopes[g] * (t - 9.5) + rng.normal(size=300),
    }
    fit = ppc.Model("formula y ~ year + (year | g)", data).fit(seed=1)
    assert fit.diagnostics.ok
    low, high = np.quantile(fit.draws["sd_g"][:, 1], [0.01, 0.99])
    assert 0.05 < low < slopes.std() < high

    fit = ppc.Model("formula y ~ year + (year || g)", data).fit(steps=40, seed=1)
    assert any("u_g_year varies beside an intercept" in problem for problem in fit.diagnostics.problems)


@pytest.mark.parametrize("quantize", [np.float32, lambda shares: shares.round(4)])
def test_rounding_in_compositional_predictors_widens_no_prior(quantize):
    shares = np.random.default_rng(0).dirichlet([2, 2, 2], ROW_COUNT)
    exact, rounded = (
        ppc.Model("formula y ~ a + b + c", {"y": DATA.y, **dict(zip("abc", values.T, strict=True))}).source
        for values in (shares, quantize(shares))
    )
    assert rounded.splitlines()[1:4] == exact.splitlines()[1:4]


def test_interaction_with_only_empty_cells_raises_model_error():
    with pytest.raises(ppc.ModelError, match="cells are empty"):
        ppc.Model("formula y ~ flag*other", DATA.assign(other=~DATA.flag & (DATA.z > 0)))


def test_new_data_with_other_levels_require_the_formula_again():
    old = pd.DataFrame({"g": list("aabbcc"), "h": list("uvuvuu"), "y": np.arange(6.0)})
    for terms, new, message in [
        ("g", old.assign(g=list("aabbcd")), "g is 'd' in the new data only"),
        ("g", old.assign(g=list("bbbbcc")), "g is 'a' in the old data only"),
        ("g*h", old.assign(h=list("uvuvuv")), "g is 'c' and h is 'v' in the new data only"),
    ]:
        formula = f"formula y ~ {terms}"
        model = ppc.Model(formula, old)
        with pytest.raises(ppc.ModelError, match=message):
            model.extend("", new)
        assert model.extend(formula, new).source == ppc.Model(formula, new).source
        assert model.extend("", old[::-1]).source == model.source


def test_log_normal_accepts_explicit_log_link():
    default, explicit = (
        ppc.Model(f"formula y ~ 1, family=LogNormal{link}", {"y": [1, 2, 4]}) for link in ("", ", link=log")
    )
    assert default.compiled.fingerprint == explicit.compiled.fingerprint


def recover_design_matrix(terms, data):
    """Return the design matrix of `terms`, and its columns' coefficients."""
    model = ppc.Model(f"formula y ~ {terms}", data)
    names = [name for name in model.graph.nodes if name == "intercept" or name.startswith("b_")]
    simulated = model.simulate(4 * len(names), seed=1)
    coefficients = np.column_stack([simulated[name] for name in names])
    return np.linalg.lstsq(coefficients, simulated["eta"])[0].T, names


CROSSED_DATA = {
    "y": DATA.y[:16],
    "x": DATA.x[:16],
    "z": DATA.z[:16],
    "a": list("pq" * 8),
    "b": list("rrss" * 4),
    "c": list("ttttuuuu" * 2),
}


@pytest.mark.parametrize(
    ("terms", "expected_count", "expected_rank"),
    [
        ("x:a + x:b", 4, 4),
        ("a:b + a:c", 7, 6),
        ("0 + a:b + a:c", 6, 6),
        ("x:a + x:b + x:c", 5, 5),
        ("x:a:b + x:a:c", 7, 7),
        ("a + a:b + a:c", 6, 6),
    ],
)
def test_formula_has_as_many_coefficients_as_r(terms, expected_count, expected_rank):
    """A factor is coded by contrasts where an earlier term contains the rest of its term."""
    matrix, names = recover_design_matrix(terms, CROSSED_DATA)
    assert len(names) == expected_count
    assert np.linalg.matrix_rank(matrix, tol=1e-6) == expected_rank


def test_product_of_numbers_does_not_remove_a_slope_of_a_factor():
    assert set(recover_design_matrix("x:z + x:a", CROSSED_DATA)[1]) == {
        "b_x_z",
        "b_x_a_p",
        "b_x_a_q",
        "intercept",
    }


@pytest.mark.parametrize(
    ("levels", "expected_words"),
    [
        ([-2, -1, 1, 2], ["minus_1", "1", "2"]),
        ([-1.5, -0.5, 0.5, 15], ["minus_0_5", "0_5", "15"]),
        (["A+", "A-", "B+", "O"], ["A_minus", "B", "O"]),
        (["0", "<5", ">5", "5"], ["lt_5", "gt_5", "5"]),
        (["0", "1.5", "1-5", "18-24"], ["1_point_5", "1_minus_5", "18_24"]),
        (["none", "+", "++", "-"], ["plus", "plus_plus", "minus"]),
        ([2**60, 2**60 + 1, 2**60 + 2, 2**60 + 3], [str(2**60 + i) for i in (1, 2, 3)]),
    ],
)
def test_coefficient_name_identifies_its_level(levels, expected_words):
    matrix, names = recover_design_matrix("C(k)", {"k": pd.Categorical(levels, levels), "y": [0, 10, 20, 30]})
    for row, word in enumerate(expected_words, start=1):
        assert matrix[:, names.index(f"b_k_{word}")] == pytest.approx(np.eye(4)[row], abs=1e-6)


@pytest.mark.parametrize(
    ("term", "dose", "message"),
    [
        ("log(dose)", [0, 1, 2], r"log\(dose\) is -inf in row 0"),
        ("log(dose)", [1, -1, 2], r"log\(dose\) is undefined in row 1"),
        ("dose", [1, 2, np.inf], "dose is inf in row 2"),
        ("scale(dose)", [1, 2, np.inf], "dose is inf in row 2"),
        ("(dose | g)", [1, 2, np.inf], "dose is inf in row 2"),
        ("dose", [None] * 3, "dose is missing in all 3 rows"),
        ("center(dose)", [np.nan] * 3, "dose is missing in all 3 rows"),
        ("I(dose > 1)", [np.nan] * 3, "dose.* is missing in all 3 rows"),
        ("C(dose)", [None] * 3, "dose is missing in all 3 rows"),
    ],
)
def test_formula_rejects_predictor_that_is_not_finite(term, dose, message):
    with pytest.raises(ppc.ModelError, match=message):
        ppc.Model(f"formula y ~ {term}", {"dose": dose, "g": list("aab"), "y": [1.1, 2.0, 2.4]})


@pytest.mark.parametrize(
    "header",
    ["Area (m²)", "CO₂", "PM2.5 (µg/m³)", "µ", "1) first", "a{b", "[x", "it's", 'a"b', "# of, ~ | =", "a\\b"],
)
def test_backtick_name_may_contain_any_character(header):
    data = {header: DATA.t, "y": DATA.y, "n": DATA.n}
    for term, expected in [(f"`{header}`", DATA.t), (f"log(`{header}`)", np.log(DATA.t))]:
        matrix, _ = recover_design_matrix(f"0 + {term}", data)
        assert matrix[:, 0] == pytest.approx(expected)
    outcome = ppc.Model(f"formula p(`{header}`, n) ~ 1", {**data, header: DATA.k})
    assert next(iter(outcome.graph.data.values()))[0].tolist() == DATA.k.tolist()


def test_formula_distinguishes_micro_sign_from_greek_mu():
    matrix, _ = recover_design_matrix(
        "0 + \u00b5 + \u03bc", {"\u00b5": DATA.x, "\u03bc": DATA.z, "y": DATA.y}
    )
    assert matrix == pytest.approx(np.column_stack([DATA.x, DATA.z]))


@pytest.mark.parametrize("formula", ["k | trials(k + failures) ~ 1", "p(k, failures + k) ~ 1"])
def test_formula_accepts_trials_as_successes_plus_failures(formula):
    """The trials are the observed totals, in the likelihood and in simulations."""
    k, failures = np.array([2, 5, 7, 1, 9, 4]), np.array([8, 7, 2, 7, 6, 6])
    model = ppc.Model(f"formula {formula}", {"k": k, "failures": failures})
    expected = stats.binom.logpmf(k, k + failures, stats.logistic.cdf(0.3)).sum() + stats.norm.logpdf(
        0.3, 0, 2.5
    )
    assert model.log_density({"intercept": 0.3}) == pytest.approx(expected)
    assert model.simulate(500, seed=1)["k"].max(axis=0).tolist() == (k + failures).tolist()
