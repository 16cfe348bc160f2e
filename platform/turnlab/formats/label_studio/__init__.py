"""Label Studio: a task a dialogue, shown as `Speaker: words` lines with a span a segment."""
