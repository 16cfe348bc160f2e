"""How the report names scores and shows figures."""

import re

from turnlab.metrics import meanings
from turnlab.metrics.by_act import split_name

_SCORES = {
    **{"seger": "SegER", "segdaer": "SegDAER", "segwer": "SegWER", "jointwer": "JointWER"},
    **{"accuracy": "accuracy", "macro_f1": "macro-F1", "kappa": "kappa"},
    **{"turn_accuracy": "turn accuracy", "exact_match": "exact match"},
}
SPREAD = "± is the sample standard deviation over seeds"
_LONG_NUMBER = re.compile(r"(?<![\w.])\d+\.\d{5,}(e[-+]?\d+)?(?![\w.])")


def score_name(score: str) -> str:
    """A score's name as papers print it, such as `SegDAER`."""
    return _SCORES.get(score, score.upper() if score.isalnum() else score)


def metric_name(metric: str) -> str:
    """A metric's name for a heading, such as `test ASR CER` for `test_asr/cer`."""
    part, _, score = metric.partition("/")
    return f"{part.replace('_asr', ' ASR')} {score_name(score)}"


def meaning(score: str) -> str:
    """What a score measures and which way is better. Empty for one that only a paper has."""
    return meanings.meaning(score) if split_name(score)[0] in meanings.MEANINGS else ""


def explained(score: str) -> str:
    """A score's name and meaning, for a chart's note."""
    name, sentence = score_name(score), meaning(score)
    return sentence if sentence.startswith(name) else f"{name}: {sentence}"


def figure(score: str, value: float | None) -> str:
    """Format a score's value, or a missing one as empty text."""
    return "" if value is None else meanings.format_score(score, value)


def rounded(text: str) -> str:
    """Round the long numbers in a name or a setting to four digits, as in `weight=1.45`."""
    return _LONG_NUMBER.sub(lambda number: str(float(f"{float(number[0]):.4g}")), text)
