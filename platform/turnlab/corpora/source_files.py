"""Reads a published corpus's file, whose layout is known."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from turnlab.corpora.named import SourceFile
from turnlab.dialogue import Split
from turnlab.errors import UserError

SPLIT_OF_FOLDER: dict[str, Split] = {"train": "train", "val": "dev", "test": "test"}


def read_fields(file: SourceFile, names: Sequence[str]) -> Iterator[list[str]]:
    """The fields of each line such as `speaker|text|act`. Only the first two may be empty."""
    for number, line in enumerate(file.text.splitlines(), start=1):
        if line.strip():
            fields = line.strip().split("|")
            if len(fields) != len(names) or not all(fields[2:]):
                raise UserError(f"{file.name}:{number}: expected {'|'.join(names)}")
            yield fields


def read_columns(file: SourceFile, columns: Sequence[str]) -> Iterator[list[str]]:
    """The cells of the named columns, for each row of a CSV file."""
    reader = csv.DictReader(io.StringIO(file.text, newline=""))
    for row in reader:
        if missing := [column for column in columns if row.get(column) is None]:
            raise UserError(f"{file.name}:{reader.line_num}: the row has no {missing[0]}")
        yield [row[column] for column in columns]


@contextmanager
def read_json(file: SourceFile) -> Iterator[Any]:
    """The file's value. A field that the block misses is reported as the file's fault."""
    try:
        yield json.loads(file.text)
    except json.JSONDecodeError as error:
        raise UserError(f"{file.name}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (KeyError, IndexError, TypeError) as error:
        raise UserError(f"{file.name}: not in the corpus's format ({error!r})") from None
