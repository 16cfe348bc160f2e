import csv
from pathlib import Path

import pytest

from samples import marked
from turnlab.corpora import load_corpus
from turnlab.corpora.swda import damsl_act, spoken_text

ROWS = [
    ("A", "sd^e", "{D Well, } [ the, + the ] kiln was --"),
    ("B", "b", "# Uh-huh. # /"),
    ("A", "+@", "-- stone cold. /"),
    ("A", "qy", "Isn't yours? /"),
    ("B", "x", "<Laughter>."),
]


@pytest.mark.parametrize(
    ("tag", "act"),
    [
        *[(tag, tag) for tag in ("sd", "qy^d", "qw^d", "b^m", "^2", "^q", "%", "+")],
        *[("nn^e", "ng"), ("ny^e", "na"), ("sd(^q)*", "sd"), ("^2^g", "^2"), ("+@", "+")],
        *[("aa,ar", "aa"), ("sv;sd", "sv"), ("qr^d", "qy"), ("fe", "ba"), ("fx", "sv")],
        *[("co^t", "oo_co_cc"), ("am", "aap_am"), ("nd", "arp_nd"), ('"', "fo_o_fw_by_bc")],
    ],
)
def test_tags(tag, act):
    assert damsl_act(tag) == act


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("{C And, } {F uh, } we gl-, -/", "And, uh, we gl-,"),
        ("[ It, + it ] (( cracked )) , - /", "It, it cracked,"),
        ("<<kettle>> Really <Very faint>. / *[[should be / bh]]", "Really <Very_faint>."),
        ("<+ typo +> -- glaze </laughter>/", "glaze </laughter>"),
    ],
)
def test_markup_goes_and_words_stay(raw, text):
    assert spoken_text(raw) == text


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("{C And, } we gl-, -/", "And, we gl-, -"),
        ("-- it <Cough> cracked, - /", "it cracked, -"),
        ("<Laughter>. Oh, well -- /", "Oh, well --"),
        ("# <Laughter>. # /", ""),
    ],
)
def test_the_text_of_zelasko_et_al(raw, text):
    assert spoken_text(raw, kept=["dashes"]) == text


@pytest.mark.parametrize(
    ("options", "turns"),
    [
        (
            {},
            [
                "Well, the, the kiln was stone cold.=sd",
                "Uh-huh.=b",
                "Isn't yours?=qy",
                "<Laughter>.=x",
            ],
        ),
        (
            {"continuations": "kept", "punctuation": "dropped", "case": "lower"},
            [
                "well the the kiln was=sd",
                "uh-huh=b",
                "stone cold=sd | isn't yours=qy",
                "<laughter>=x",
            ],
        ),
        (
            {"continuations": "kept", "dashes": "kept", "sounds": "dropped"},
            ["Well, the, the kiln was --=sd", "Uh-huh.=b", "stone cold.=sd | Isn't yours?=qy"],
        ),
    ],
)
def test_options(options, turns):
    file = Path("data/swda/sw00utt/sw_0001_2121.utt.csv")
    file.parent.mkdir(parents=True)
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([("caller", "act_tag", "text"), *ROWS])
    [found] = load_corpus("swda", options).dialogues
    assert (found.id, found.split) == ("sw2121", "test")
    assert [marked(turn) for turn in found.turns] == turns
