"""The file in which `turnlab label` keeps its work (docs/label.md)."""
