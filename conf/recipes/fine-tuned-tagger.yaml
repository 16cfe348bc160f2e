# Trains a model of large-tagger further, on another corpus and its acts:
#   turnlab run fine-tuned-tagger --data.corpus calls.csv --first_stage.source models:/NAME/1
model:
  class_path: turnlab_modules.acts.second_stages.FineTunedTagger
  init_args:
    encoder: FacebookAI/roberta-base
    frozen_layers: 6
    window: 256
    batch_size: 4
    size: 256
    layers: 1
    dropout: 0.1
    learning_rate: 0.001
    encoder_rate: 0.00007
    weight_decay: 0.05
first_stage:
  source: null
trainer:
  max_epochs: 1
  check_val_every_n_epoch: 100   # dev is scored only at the end, as each pass takes minutes
select: dev/segdaer
