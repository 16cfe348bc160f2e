"""ELAN: a file a dialogue, a tier a speaker, and a tier below that for each column."""
