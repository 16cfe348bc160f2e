"""How much each setting of a study matters, for the plots, the report and the dashboard alike.

Importances come from fANOVA, and need ten complete trials and three for each setting.
"""

import optuna
from optuna.importance import FanovaImportanceEvaluator, get_param_importances
from optuna.trial import TrialState

_LEAST_TRIALS, _TRIALS_PER_SETTING = 10, 3
EXPLANATION = (
    "In `turnlab ui` and in the report, a setting's importance is its share of the score's "
    f"variance, by fANOVA. It is shown once {_LEAST_TRIALS} trials are complete, and "
    f"{_TRIALS_PER_SETTING} for each setting."
)


def importances(study: optuna.Study, objective: int = 0) -> dict[str, float]:
    """Return each setting's share of the objective's variance, the largest first.

    The result is empty if too few trials are complete, or if they all scored the same.
    """
    complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    if len(complete) < _LEAST_TRIALS or len({t.values[objective] for t in complete}) < 2:
        return {}
    if len(complete) < _TRIALS_PER_SETTING * len(complete[0].params):
        return {}
    # Optuna's default, PED-ANOVA, says what marks the best trials, not how far the score moves.
    shares = get_param_importances(
        study, evaluator=FanovaImportanceEvaluator(seed=0), target=lambda t: t.values[objective]
    )
    return {setting: float(share) for setting, share in shares.items()}
