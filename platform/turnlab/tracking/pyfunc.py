"""Wraps a stored model as an MLflow pyfunc, which takes and returns lines of the dialogue file."""

import threading
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.pyfunc import save_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from turnlab.data.prediction import predict
from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats.dialogue_file import parse_line
from turnlab.tracking.code_version import dependencies
from turnlab.tracking.model_folder import load_model

_COLUMN = "dialogue"
_ENTRY = Path(__file__).with_name("pyfunc_entry.py")
EXAMPLE = Dialogue(
    id="synthetic-example", turns=[Turn(speaker="A", role="user", text="Hello. Can you help?")]
)


class ServedModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self._model = load_model(Path(context.artifacts["model"]))
        self._one_at_a_time = threading.Lock()  # A server calls from several threads.

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        lines, asr = enumerate(model_input[_COLUMN], start=1), bool((params or {}).get("asr"))
        try:
            dialogues = [parse_line(str(line), f"row {number}") for number, line in lines]
        except UserError as error:  # As this, a server answers 400 with the cause.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        with self._one_at_a_time:
            drafts = predict(self._model, dialogues, asr)
            return pd.DataFrame({_COLUMN: [dialogue.to_line() for dialogue in drafts]})


def save_pyfunc(model_folder: Path, target: Path) -> None:
    column = Schema([ColSpec("string", _COLUMN)])
    save_model(
        str(target),
        python_model=str(_ENTRY),
        artifacts={"model": str(model_folder)},
        signature=ModelSignature(column, column, ParamSchema([ParamSpec("asr", "boolean", False)])),
        input_example=pd.DataFrame({_COLUMN: [EXAMPLE.to_line()]}),
        # Without turnlab, whose name on a package index could be anyone's.
        pip_requirements=list(dependencies()),
    )
    # MLflow records where on this machine the files came from, and needs none of that to load them.
    description = Model.load(target)
    flavour = description.flavors["python_function"]
    flavour["model_code_path"] = _ENTRY.name
    flavour["artifacts"]["model"]["uri"] = flavour["artifacts"]["model"]["path"]
    description.save(target / "MLmodel")
