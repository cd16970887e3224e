"""`explain()`, `check()` and `describe()` in a notebook: whole paragraphs, which the page wraps."""

import pickle
from xml.etree import ElementTree

import poisreg as pr

CRABS = pr.datasets.load("crabs")
FIT = pr.glm("Sa ~ W + C", CRABS, "poisson")


def page_of(result):
    return ElementTree.fromstring(result._repr_html_().replace("<br>", " "))


def test_an_explanation_is_a_list_between_paragraphs():
    prose = FIT.explain()
    page = page_of(prose)
    assert [element.tag for element in page] == ["p", "ul", "p"]
    assert not any("\n" in element.text for element in [*page.iter("li"), *page.iter("p")])
    assert " ".join(page.itertext()).split() == [word for word in prose.split() if word != "-"]


def test_prose_is_a_string_that_survives_a_pickle():
    prose = FIT.explain()
    assert isinstance(prose, str)
    assert max(map(len, prose.splitlines())) <= 80
    assert pickle.loads(pickle.dumps(prose))._repr_html_() == prose._repr_html_()


def test_a_report_has_a_paragraph_for_each_finding_and_its_call_as_code():
    report = FIT.check()
    page = page_of(report)
    assert len(page) == 1 + len(report.table)
    assert [code.text for code in page.iter("code")] == [call for call in report.table["next_call"] if call]
    assert "".join(page.itertext()).split() == str(report).split()


def test_a_data_set_lists_its_columns():
    items = [item.text for item in page_of(pr.datasets.describe("crabs")).iter("li")]
    assert [item.partition(":")[0] for item in items] == list(CRABS)


def test_names_stay_text():
    name = "<img src=x> $a$ &amp;"
    fit = pr.glm(f"Sa ~ `{name}`", CRABS.rename(columns={"W": name}), "poisson")
    for result in (fit.explain(), fit.check()):
        page = page_of(result)
        assert name in "".join(page.itertext())
        assert "mathjax_ignore" in page.get("class")
