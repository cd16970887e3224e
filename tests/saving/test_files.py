"""What `save` and `load` refuse, and that a failed save harms nothing."""

import json
import os
import pickle
from itertools import cycle

import numpy as np
import pytest
from simulated import counts

import poisreg as pr

DATA = counts()
FIT = pr.glm("y ~ ns(x, 3) + g + I(z * k)", DATA, "poisson", exposure="t", cluster="site", env={"k": 2})


@pytest.fixture
def path(tmp_path):
    FIT.save(tmp_path / "model.json")
    return tmp_path / "model.json"


def edit(path, change, keep_checksum=False):
    document = json.loads(path.read_bytes())
    if not keep_checksum:
        document["checksum"] = None
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.predict(),
        lambda model: model.augment(),
        lambda model: model.evaluate(),
        lambda model: model.fitted,
        lambda model: model.residuals(),
        lambda model: model.update(". ~ x"),
        lambda model: model.anova(),
        lambda model: model.check(),
        lambda model: model.confint(method="profile", vcov="model"),
        lambda model: model.tidy(vcov="HC1"),
        lambda model: model.tidy(vcov=pr.newey_west(2)),
        lambda model: model.tidy(cluster="site"),
        lambda model: model.tidy(cluster="site", data=DATA),
        lambda model: model.predict(DATA, se_fit=True, dispersion="pearson"),
    ],
)
def test_what_needs_the_rows_says_so(path, use):
    with pytest.raises(pr.ArgumentError, match="needs the rows that the model was fitted to"):
        use(pr.load(path))


def test_a_loaded_model_cannot_be_compared(path):
    with pytest.raises(pr.ArgumentError, match="loaded model lacks the rows"):
        pr.compare(FIT, pr.load(path))


def test_a_loaded_model_lists_what_it_has(path):
    model = pr.load(path)
    assert all(hasattr(model, name) for name in dir(model) if not name.startswith("theta"))
    assert model.df == FIT.glance()["df"].item()
    assert {"predict", "coef", "aic"} < set(dir(model))
    assert not hasattr(model, "residuals")
    with pytest.raises(AttributeError, match="Did you mean 'predict'"):
        model.predcit(DATA)


def test_a_function_from_env_is_refused_and_the_old_file_stays(path):
    before = path.read_bytes()
    fit = pr.glm("y ~ log(double(x))", DATA, "poisson", env={"double": lambda x: 2 * x})
    with pytest.raises(pr.ArgumentError, match=r"calls double\(\), a function from env"):
        fit.save(path)
    assert path.read_bytes() == before
    fit.update("y ~ x").save(path)


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_full_disk_leaves_the_old_file_whole(path, step, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(pr.FileError, match="no space left"):
        FIT.update(". ~ 1").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_a_save_keeps_a_link_and_a_mode(path):
    path.chmod(0o640)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    FIT.update(". ~ 1").save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    assert pr.load(path).formula == "y ~ 1"


def test_a_path_that_is_no_file(tmp_path):
    for place in (tmp_path, tmp_path / "absent" / "model.json"):
        with pytest.raises(pr.FileError, match="could not be saved"):
            FIT.save(place)
        with pytest.raises(pr.FileError, match="cannot be read"):
            pr.load(place)
    with pytest.raises(pr.ArgumentError, match="name of a file"):
        FIT.save(3)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"a": 1}', b"[" * 100_000, pickle.dumps(FIT), b"\xff\xfe\x00"], ids=range(6)
)
def test_another_kind_of_file(path, content):
    path.write_bytes(content)
    with pytest.raises(pr.FileError, match="no saved model"):
        pr.load(path)


def test_a_file_that_was_cut_short(path):
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(pr.FileError, match="damaged"):
        pr.load(path)


def test_a_changed_number_is_noticed(path):
    edit(path, lambda file: file["learnt"][0]["quantiles"].reverse(), keep_checksum=True)
    with pytest.raises(pr.FileError, match=r"damaged.*checksum"):
        pr.load(path)


def test_another_tool_may_lay_the_file_out_anew(path):
    document = json.loads(
        path.read_bytes(), parse_float=lambda text: int(float(text)) if text.endswith(".0") else float(text)
    )
    path.write_text(json.dumps(document, sort_keys=True, indent=7), encoding="utf-8-sig")
    np.testing.assert_array_equal(pr.load(path).predict(DATA, se_fit=True), FIT.predict(DATA, se_fit=True))


@pytest.mark.parametrize("change", [{"format": 2}, {"model": "gam"}, {"smooths": []}])
def test_a_file_from_a_later_version(path, change):
    edit(path, lambda file: file.update(change, written_by="poisreg 9.0"), keep_checksum="format" in change)
    with pytest.raises(pr.FileError, match=r"written by poisreg 9\.0\. Upgrade"):
        pr.load(path)


def test_an_expression_is_never_run(path, tmp_path):
    code = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    edit(path, lambda file: file["arguments"].update(exposure=code))
    with pytest.raises(pr.FileError, match="damaged"):
        pr.load(path)
    assert not (tmp_path / "ran").exists()


def places_in(value, place=()):
    """Of every entry, and of the first item of every list."""
    keys = value if isinstance(value, dict) else range(len(value[:1])) if isinstance(value, list) else ()
    for key in keys:
        yield (*place, key)
        yield from places_in(value[key], (*place, key))


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize(
    "make_fit",
    [
        lambda: pr.hurdle("I(y * (g != 'c')) ~ poly(x, 2) + g", DATA, dist="negbin", exposure="t", cluster="site"),
        lambda: pr.lmer("size ~ x + (x | g:h) + (1 | w)", DATA),
        lambda: pr.glm("y ~ x", DATA, "poisson", absorb="g:h + w", vcov="HC1"),
    ],
)
def test_no_wrong_entry_gives_a_foreign_error(path, make_fit):
    make_fit().save(path)
    original = path.read_text()
    refusals = 0
    for (*parents, last), wrong in zip(places_in(json.loads(original)), cycle([None, "x", -1, [], {}])):
        document = entry = json.loads(original) | {"checksum": None}
        for key in parents:
            entry = entry[key]
        entry[last] = wrong
        path.write_text(json.dumps(document))
        try:
            model = pr.load(path)
            model.predict(DATA[:3], se_fit=True)
            model.summary()._text()
        except pr.PoisregError:
            refusals += 1
    assert refusals > 50
