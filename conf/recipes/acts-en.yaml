# Rebuilds the ready-made annotator. docs/acts-en.md has the steps.
description: Dev and test are invented calls. benchmarks/acts_en.py measures it on real ones.
model:
  class_path: turnlab_modules.acts.iso_tagger.IsoTagger
data:
  corpus: acts-en-data
trainer:
  max_epochs: 6
select: dev/segdaer
