description: The corpus is synthetic and model-labelled, so the scores show only that turnlab runs.
model:
  class_path: turnlab_modules.acts.hmm.HmmAnnotator
data:
  corpus: helpdesk
trainer:
  accelerator: cpu
  max_epochs: 10
select: dev/segdaer
grid:
  model.states: [1, 2, 3]
choose:
  model.weight: [1, 2, 3]
show_example: true
next_steps:
  Write this corpus as a table, to see the form that your own calls take: >-
    corpus convert helpdesk synthetic.csv
  Train on such a table and keep the model: >-
    run tagger --data.corpus synthetic.csv --register my-acts
