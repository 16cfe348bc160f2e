"""From a recording to timed words and turns (docs/recordings.md)."""
