"""CSV, TSV and xlsx, with a row a segment."""
