"""ELAN and Praat: a file a dialogue, a tier a speaker, and further tiers for the acts."""
