"""What each score means, for people: on the terminal, in MLflow and in the report."""

from collections.abc import Iterator, Mapping

from turnlab.metrics.by_act import split_name
from turnlab.metrics.scorer import as_loss

MEANINGS = {
    "accuracy": "Percentage of the given segments that got the right act",
    "daer": "Acts to replace, insert or delete per 100 segments, wherever the cuts are",
    "seger": "Cuts to move, add or remove per 100 segments",
    "segdaer": "Segments to correct per 100, in their act or their cut",
    "dser": "Percentage of the segments that were cut wrongly at either end",
    "der": "Percentage of the segments with a wrong cut or a wrong act",
    "segwer": "Percentage of the words in segments that were cut wrongly",
    "jointwer": "Percentage of the words in segments with a wrong cut or a wrong act",
    "macro_f1": "Mean F1 of the acts, from 0 to 100, in which rare acts count as much as others",
    "kappa": "Cohen's kappa for the acts, where 0 is chance and 1 is full agreement",
    "cer": "Concept errors per 100 concepts, by their names",
    "cver": "Concept errors per 100 concepts, by their names and values",
    "f1": "F1 of the concepts with their values, from 0 to 100",
    "turn_accuracy": "Percentage of the turns with exactly the right concepts",
    "bleu": "BLEU, the overlap in wording with the real replies, from 0 to 100",
    "exact_match": "Percentage of the replies that match the real one word for word",
    "wer": "The recogniser's word errors per 100 words",
}
_ABOUT_CUTS = ("daer", "seger", "segdaer", "dser", "der", "segwer", "jointwer")


def direction(name: str) -> str:
    """`higher is better` or `lower is better`, for a score such as `kappa` or `test/cer`."""
    return f"{'higher' if as_loss(name.rpartition('/')[2], 1) < 0 else 'lower'} is better"


def meaning(name: str) -> str:
    """One sentence on a score such as `segdaer` or `test/kappa_agent`, with its direction."""
    score, role = split_name(name.rpartition("/")[2])
    return f"{MEANINGS[score]}{f', for the role {role}' if role else ''}; {direction(score)}."


def format_score(name: str, value: float) -> str:
    """A score with the decimals that suit its scale."""
    is_kappa = name.rpartition("/")[2].startswith("kappa")
    return f"{value:z.{2 if is_kappa else 1}f}"


def worth_showing(scores: Mapping[str, float]) -> list[str]:
    """The scores for a table. With given segments, those about cuts would repeat the accuracy."""
    hidden = _ABOUT_CUTS if "accuracy" in scores else ()
    return [name for name in scores if name not in hidden and split_name(name)[1] is None]


def in_words(scores: Mapping[str, float], counts: Mapping[str, int]) -> Iterator[str]:
    """Sentences with the scores that matter most, and the number of things behind them."""
    if "der" in scores:
        right = f"{100 - scores['der']:.0f}% of {counts['segments']:,} segments"
        if scores["dser"]:
            yield (
                f"{right} were both cut and labelled right. Correcting takes "
                f"{scores['segdaer']:.0f} edits per 100 segments (SegDAER)."
            )
        else:
            yield f"{right} got the right act."
    elif "daer" in scores:
        yield f"The order of the acts takes {scores['daer']:.0f} edits per 100 segments (DAER)."
    if "kappa" in scores:
        yield (
            f"Kappa is {scores['kappa']:z.2f}, where 0 is chance and 1 is full agreement. "
            f"Macro-F1, in which rare acts count as much as others, is {scores['macro_f1']:.0f} "
            "of 100."
        )
    roles = [role for score, role in map(split_name, scores) if role and score == "kappa"]
    for role in roles:
        kappa, f1 = scores[f"kappa_{role}"], scores[f"macro_f1_{role}"]
        yield f"  {role}: kappa {kappa:z.2f}, macro-F1 {f1:.0f}"
    if "cver" in scores:
        yield (
            f"{scores['turn_accuracy']:.0f}% of {counts['concept_turns']:,} turns got exactly the "
            f"right concepts, with {scores['cver']:.1f} errors per 100 concepts (cver)."
        )
    if "bleu" in scores:
        yield (
            f"{scores['exact_match']:.0f}% of {counts['responses']:,} replies match the real one "
            f"word for word. BLEU, their overlap in wording, is {scores['bleu']:.1f} of 100."
        )
