"""Reads and writes dialogues (docs/formats.md)."""

from turnlab.formats.batch import read_dialogues
from turnlab.formats.outputs import Output, write_dialogues
from turnlab.formats.reading import ReadOptions
from turnlab.formats.segment_rows import rows_as_segments

__all__ = ["Output", "ReadOptions", "read_dialogues", "rows_as_segments", "write_dialogues"]
