"""`rate`, against choix and on files as people save them."""

import json
import math
import unicodedata

import choix
import numpy as np
import pandas as pd
import pytest

from support.program import slipway, slipway_json

ELO = 400 / math.log(10)
PRIOR_PRECISION = (ELO / 1000) ** 2
ROWS = [
    ("alpha", "béta", "model_a"),
    ("béta", "alpha", "model_b"),
    ("alpha", "gamma 2", "tie"),
    ("gamma 2", "béta", "tie (bothbad)"),
    ("béta", "gamma 2", "model_a"),
    ("alpha", "béta", "model_b"),
]
TABLE = pd.DataFrame(ROWS, columns=["model_a", "model_b", "winner"])
CLEAN = TABLE.to_csv(index=False)


def rate(tmp_path, content, *flags):
    path = tmp_path / "battles"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return slipway_json("rate", path, *flags)


def by_name(report):
    return {model["name"]: model for model in report["models"]}


@pytest.fixture(scope="module", params=[(8, 60), (140, 4000)], ids=["sparse", "many"])
def league(request):
    """Battles, and the same as choix takes them: each twice, so that a tie is a win for each side."""
    models, count = request.param
    random = np.random.default_rng(models)
    strengths = random.normal(0, 0.8, models)
    lines, doubled = ["model_a,model_b,winner"], []
    for _ in range(count):
        a, b = random.choice(models, 2, replace=False)
        a_wins = random.random() < 1 / (1 + math.exp(strengths[b] - strengths[a]))
        winner = "tie" if random.random() < 0.2 else "model_a" if a_wins else "model_b"
        lines.append(f"m{a},m{b},{winner}")
        doubled += {"model_a": [(a, b)] * 2, "model_b": [(b, a)] * 2, "tie": [(a, b), (b, a)]}[winner]
    return models, "\n".join(lines), doubled


def test_ratings_and_intervals_are_those_of_choix(league, tmp_path):
    models, text, doubled = league
    # choix's penalty is alpha * x^2, on a likelihood that is doubled here.
    strengths = choix.opt_pairwise(models, doubled, alpha=PRIOR_PRECISION, tol=1e-9)
    covariance = np.linalg.inv(choix.opt.PairwiseFcts(doubled, PRIOR_PRECISION).hessian(strengths) / 2)
    first = np.eye(models)[0]
    for flags, base, origin in [((), 1000, np.full(models, 1 / models)), (("--anchor", "m0=1234.5"), 1234.5, first)]:
        contrasts = np.eye(models) - origin
        ratings = base + ELO * contrasts @ strengths
        margins = 1.959964 * ELO * np.sqrt(np.diag(contrasts @ covariance @ contrasts.T))
        found = by_name(rate(tmp_path, text, *flags))
        for field, expected in [("rating", ratings), ("low", ratings - margins), ("high", ratings + margins)]:
            assert [found[f"m{i}"][field] for i in range(models)] == pytest.approx(expected, abs=0.01)


def test_the_prior_is_weak(tmp_path):
    wins = np.random.default_rng(0).integers(20, 200, (6, 6)) * (1 - np.eye(6, dtype=int))
    text = "model_a,model_b,winner\n" + "".join(f"m{a},m{b},model_a\n" * n for (a, b), n in np.ndenumerate(wins))
    found = by_name(rate(tmp_path, text))
    expected = 1000 + ELO * choix.ilsr_pairwise_dense(wins.astype(float))
    assert [found[f"m{i}"]["rating"] for i in range(6)] == pytest.approx(expected, abs=0.05)
    assert [found[f"m{i}"]["wins"] for i in range(6)] == list(wins.sum(axis=1))
    assert [found[f"m{i}"]["battles"] for i in range(6)] == list(wins.sum(axis=0) + wins.sum(axis=1))


def test_groups_that_never_met_are_flagged_and_ranked_apart(tmp_path):
    report = rate(tmp_path, CLEAN + "x,y,model_a\n" * 9)
    assert report["groups"] == 2
    assert report["models"][:3] == rate(tmp_path, CLEAN)["models"]
    unbeaten = report["models"][3]
    assert (unbeaten["name"], unbeaten["group"]) == ("x", 2)
    assert 1000 < unbeaten["rating"] < unbeaten["high"] < 3000
    rate(tmp_path, CLEAN + "x,y,model_a\n")
    shown = slipway("rate", tmp_path / "battles")
    assert "Group 2" in shown.stdout
    assert "2 groups that never met" in shown.stderr


MARKS = pd.get_dummies(TABLE.replace("tie (bothbad)", "tie"), columns=["winner"], dtype=int)
FORMS = {
    "excel": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "utf-16 with tabs": TABLE.to_csv(sep="\t", index=False).encode("utf-16"),
    "semicolons under a title": "Battles, March;;\n;;\n" + CLEAN.replace(",", ";").replace("\n", "\n;;\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "letter case": CLEAN.replace("model_", "Model ").replace("winner", "WINNER").replace("alpha", "ALPHA", 1),
    "padding": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "decomposed accent": CLEAN.replace("béta", unicodedata.normalize("NFD", "béta"), 1),
    "other columns": TABLE.assign(prompt='Say "hi",\nplease')[["winner", "prompt", "model_b", "model_a"]].to_csv(),
    "two files joined": TABLE[:2].to_csv(index=False) + TABLE[2:].to_csv(index=False),
    "winners by name": CLEAN.replace("béta,model_a", "béta,alpha").replace("alpha,model_b", "alpha,alpha"),
    "a column for each outcome": MARKS.to_csv(),
    "against itself": CLEAN + "alpha,alpha,tie\nlonely,lonely,model_a\n",
    "json": TABLE.to_json(orient="records", indent=2).encode("utf-16"),
    "json lines": "\ufeff" + TABLE.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"),
    "json by columns": TABLE.to_json(),
    "json lists": json.dumps(TABLE.to_dict("list")),
    "wrapped json": json.dumps({"v": 1, "battles": TABLE.assign(score=math.nan).to_dict("records")}),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(form, tmp_path):
    assert rate(tmp_path, FORMS[form])["models"] == rate(tmp_path, CLEAN)["models"]


def test_what_was_merged_or_left_out_is_said(tmp_path):
    merged, alike, itself = rate(tmp_path, CLEAN + "Alpha,gamma-2,tie\nalpha,alpha,tie\n")["warnings"]
    assert "one model: alpha" in merged
    assert "'gamma 2' and 'gamma-2'" in alike
    assert "against itself" in itself


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "has no battle"),
        ("model_a,model_b,winner\n", "has no battle"),
        ("left,right,winner\na,b,tie\n", "no header with the columns model_a, model_b and winner"),
        ("model_a,model_b,winner,Winner\n", "columns 3 and 4 have the same name"),
        (CLEAN + "a,b,modle_a\n", "line 8: the winner is 'modle_a'"),
        (CLEAN + "a,b\n", "line 8: has no winner"),
        (CLEAN + ",b,tie\n", "line 8: has no model_a"),
        (CLEAN + "a,1,b,tie\n", "line 8: has more cells than the header"),
        (CLEAN + '"a,b,tie\nc,d,tie\n', "line 8: a quote opens here"),
        (CLEAN + "B,A,A\n", "line 8: the winner 'A' could be a side or the model"),
        (CLEAN.encode("cp1252"), "line 2 is not UTF-8"),
        (TABLE.to_json(orient="records")[:-1], "cut short"),
        (TABLE.to_json(orient="records", lines=True)[:-5], "line 6: an object opens here"),
        ('{"model_a": "a", "model_b": "b", "won": "tie"}', "this has model_a, model_b, won"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, words, tmp_path):
    path = tmp_path / "battles.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    result = slipway("rate", path, status=2)
    assert str(path) in result.stderr
    assert words in result.stderr
    assert not result.stdout


def test_anchors(tmp_path):
    text = CLEAN.replace("gamma 2", "lr=1e-5")
    assert by_name(rate(tmp_path, text, "--anchor", "lr=1e-5"))["lr=1e-5"]["rating"] == 1000
    assert by_name(rate(tmp_path, text, "--anchor", "lr=1e-5=-3"))["lr=1e-5"]["high"] == -3
    assert "'alfa' is in no battle" in slipway("rate", tmp_path / "battles", "--anchor", "alfa=1", status=2).stderr
    assert "'nan' is not a rating" in slipway("rate", tmp_path / "battles", "--anchor", "alpha=nan", status=2).stderr


def test_a_file_of_many_pieces_is_counted_exactly(tmp_path):
    header, rows = CLEAN.split("\n", 1)
    assert rate(tmp_path, f"{header}\n{rows * 20000}")["battles"] == 120000
    assert rate(tmp_path, TABLE.to_json(orient="records", lines=True) * 2000)["battles"] == 12000
