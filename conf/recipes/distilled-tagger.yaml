# The small tagger, taught by one epoch of large-tagger. Both are trained, unless
# --first_stage.source names a teacher.
model:
  class_path: turnlab_modules.acts.second_stages.DistilledTagger
first_stage:
  recipe: large-tagger
  seeds: [0]
  trainer: {max_epochs: 1, check_val_every_n_epoch: 100}
trainer:
  max_epochs: 8
select: dev/segdaer
