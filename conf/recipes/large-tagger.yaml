# The tagger on roberta-base, for English corpora with many labels.
# SwitchBoard's 1,003 training dialogues take four hours on one core, and 4 GB.
model:
  class_path: turnlab_modules.acts.tagger.Tagger
  init_args:
    encoder: FacebookAI/roberta-base
    frozen_layers: 6
    window: 256
    batch_size: 4
    size: 256
    layers: 1
    dropout: 0.1
    learning_rate: 0.001
    encoder_rate: 0.0001
    weight_decay: 0.05
trainer:
  max_epochs: 2
  check_val_every_n_epoch: 100   # dev is scored only at the end, as each pass takes minutes
select: dev/segdaer
