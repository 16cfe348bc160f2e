"""Today's code opens the second release's models, work files and audits, and gets the same."""

from pathlib import Path

import pytest

import turnlab as api
from coding import audited
from samples import load
from turnlab.analysis.audit import without_records
from turnlab.formats import ReadOptions
from turnlab.formats.work.reading import read_codebook
from turnlab.labelling import scheme
from turnlab.labelling.work import Work
from work_files import prepare

RELEASE, SCRIPT = "dddb20b", "store_release_2.py"


def as_released(dialogues):
    """All fields but those that the release didn't give."""
    of_concepts = {"__all__": {"confidence", "next_values"}}
    added = {"concepts": of_concepts, "segments": {"__all__": {"draft_shown"}}}
    return [dialogue.model_dump(exclude={"turns": {"__all__": added}}) for dialogue in dialogues]


def figures(counted):
    names = ("share", "low", "high", "others_low", "others_high")
    return {(s["role"], s["act"], s["group"], n): s[n] for s in counted["shares"] for n in names}


def assert_as_then(counted, stored):
    """The shares are the same. An interval may have grown, as it now allows for more errors."""
    now = figures(counted)
    for key, value in figures(stored).items():
        growth = (value - now[key]) if key[-1].endswith("low") else (now[key] - value)
        assert -1e-6 < growth < (1e-6 if key[-1] == "share" else 8)


def test_each_model_predicts_the_same_and_also_once_it_is_exported_again(turnlab, results):
    assert len(results["models"]) > 20
    for name in results["models"]:
        api.export(f"models:/{name}/1", f"again/{name}")
        expected = as_released(load(f"{name}.jsonl"))
        for address in (f"models:/{name}/1", f"exported/{name}", f"again/{name}"):
            assert as_released(api.load(address).predict(load("raw.jsonl"))) == expected, address
    assert api.load("again/acts-en").codebook["thanking"].name == "thanks"
    assert turnlab("report").status == 0


def test_the_ready_made_model_gives_the_same_acts(results):
    found, expected = api.load("acts-en").predict(load("raw.jsonl")), load("ready-made.jsonl")
    now, then = (
        [s for d in side for t in d.turns for s in t.segments] for side in (found, expected)
    )
    assert [(s.start, s.end, s.act) for s in now] == [(s.start, s.end, s.act) for s in then]
    assert [s.confidence for s in now] == pytest.approx([s.confidence for s in then], abs=0.0011)


def test_a_work_file_keeps_both_coders_its_audit_and_its_definitions(turnlab, results):
    for coder in ("Ana", "Ben"):
        found = load("calls.turnlab", ReadOptions(columns={"coder": coder}))
        if coder == "Ben":  # Ana's audit has become the team's.
            assert audited(found) == audited(load("Ana.jsonl"))
            found = map(without_records, found)
        assert as_released(found) == as_released(load(f"{coder}.jsonl"))
    then = results["work"]
    counted = turnlab(
        "count", "calls.turnlab", "--columns", "coder=Ana", "--by", "quality", "--json"
    )
    assert counted.json["basis"] == then["count"]["basis"] == "audit"
    assert figures(counted.json).keys() == figures(then["count"]).keys()
    assert_as_then(counted.json, then["count"])
    agreed = turnlab("agree", "calls.turnlab", "--with-drafts", "--blanks", "skip", "--json").json
    assert 0 < then["agree"]["kappa"] < 1
    for name in ("rows", "kappa", "alpha"):
        assert agreed[name] == pytest.approx(then["agree"][name])
    described = api.corpus_statistics("calls.turnlab", columns={"coder": "Ana"}).codebook
    assert described["ask"].definition == "Seeks information."


def test_a_work_file_is_migrated_whole_and_can_then_gain_a_dimension(turnlab, results):
    def by_coder():
        return [load(path, ReadOptions(columns={"coder": name})) for name in ("Ana", "Ben")]

    path = Path("calls.turnlab")
    before, codebook = by_coder(), read_codebook(path)
    with Work.open(path, "Ana", create=True) as work:
        prepare(work, [])
        assert (by_coder(), read_codebook(path)) == (before, codebook)
        scheme.put_dimension(work, scheme.DimensionEdit(name="tone", takes="one", codes=["warm"]))
    counted = turnlab("count", path, "--columns", "coder=Ana", "--by", "quality", "--json").json
    assert_as_then(counted, results["work"]["count"])


@pytest.mark.parametrize("sheet", ["audited.xlsx", "audited.csv", "audited.jsonl"])
def test_an_audited_sheet_gives_the_same_shares_also_once_it_is_converted(turnlab, results, sheet):
    api.convert(sheet, again := Path(f"again-{sheet}"))
    for file in (sheet, again):
        counted = turnlab("count", file, "--by", "quality", "--json").json
        assert counted["basis"] == "audit"
        assert figures(counted).keys() == figures(results["sheets"][sheet]).keys()
        assert_as_then(counted, results["sheets"][sheet])
