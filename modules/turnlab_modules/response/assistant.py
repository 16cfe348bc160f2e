"""A whole dialogue system for a table: understanding, state, a policy and truthful replies."""

import logging
from collections.abc import Sequence
from typing import Literal

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from turnlab.assistant.generation import is_generated
from turnlab.assistant.logs import learned_templates
from turnlab.assistant.replies import Replies
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab_modules.response.assistant_runtime import AssistantRuntime, Assisting
from turnlab_modules.response.learned_policy import Weights, decisions
from turnlab_modules.state.tracker import Tracker

log = logging.getLogger(__name__)


class Assistant(Assisting, Tracker):
    """A tracker that also finds the caller's acts, and answers from the rows of `data.database`."""

    decoding_settings = Tracker.decoding_settings | {"policy"}
    runtime_class = AssistantRuntime

    def __init__(
        self,
        policy: Literal["rules", "learned"] = "rules",
        size: int = 64,
        dropout: float = 0.15,
        ngram_dropout: float = 0.4,
        learning_rate: float = 0.006,
        batch_size: int = 16,
        weight_decay: float = 0.05,
        invented_share: float = 0.5,
        new_value_threshold: float = 0.3,
    ) -> None:
        """Set up an untrained assistant.

        Args:
            policy: What chooses among the true replies: rules, or what the corpus's system did.
            size: The size of the n-gram vectors and of each candidate's memory.
            dropout: The dropout rate after each layer.
            ngram_dropout: The share of a turn's n-grams that a training step doesn't see.
            learning_rate: AdamW's peak learning rate. After a warm-up it falls linearly to 0.
            batch_size: The number of dialogues in a batch.
            weight_decay: AdamW's weight decay.
            invented_share: The share of made-up values in some copies of the training calls.
            new_value_threshold: The probability from which a value that no row has is considered.
        """
        Tracker.__init__(
            self,
            size,
            dropout,
            ngram_dropout,
            learning_rate,
            batch_size,
            weight_decay,
            invented_share,
            new_value_threshold,
        )
        self.policy = policy

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        if self.domain is None:
            raise UserError(
                "an assistant needs a table of what is on offer: add --data.database FILE"
            )
        Replies(self.domain)  # This refuses a builder's faulty template before any training.
        super().prepare(dialogues)
        logged = [dialogue for dialogue in dialogues if not is_generated(dialogue)]
        self.tables["templates"] = learned_templates(logged, self.domain)
        self.tables["policy"] = _fitted_policy(
            [*decisions(logged, self.domain)] or [*decisions(dialogues, self.domain)]
        )
        if logged:
            found = sum(map(len, self.tables["templates"].values()))
            log.info(
                "Reply templates taken from the corpus: %d. Other replies are turnlab's own, in "
                "English.",
                found,
            )


def _fitted_policy(examples: Sequence[tuple[list[str], str]]) -> Weights:
    """Fit a logistic regression from a situation's features to the move that was made."""
    labels = [label for _, label in examples]
    if len(set(labels)) < 3:
        return {}
    vectoriser = DictVectorizer(sparse=False)
    features = vectoriser.fit_transform([dict.fromkeys(names, 1) for names, _ in examples])
    fitted = LogisticRegression(fit_intercept=False, max_iter=300).fit(features, labels)
    return {
        str(label): dict(zip(vectoriser.feature_names_, weights.round(3).tolist(), strict=True))
        for label, weights in zip(fitted.classes_, fitted.coef_, strict=True)
    }
