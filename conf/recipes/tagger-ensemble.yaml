# Two taggers that annotate together. --first_stage.source names a trained one, or an ensemble.
model:
  class_path: turnlab_modules.acts.second_stages.TaggerEnsemble
first_stage:
  recipe: tagger    # it gets the trainer below, unless first_stage.trainer says otherwise
trainer:
  max_epochs: 8
  check_val_every_n_epoch: 100   # dev is scored only at the end, as a large member takes minutes
select: dev/segdaer
