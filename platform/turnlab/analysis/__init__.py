"""From labels and drafts to findings: audits, counts and agreement (docs/counting.md)."""
