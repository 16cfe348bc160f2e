"""Reads and writes dialogues (docs/formats.md)."""

from turnlab.formats.inputs import read_dialogues
from turnlab.formats.outputs import Output, write_dialogues
from turnlab.formats.reading import ReadOptions

__all__ = ["Output", "ReadOptions", "read_dialogues", "write_dialogues"]
