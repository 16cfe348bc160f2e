description: Table 2 of Martínez-Hinarejos, Tamarit and Benedí (2010).
model:
  class_path: turnlab_modules.acts.hmm.HmmAnnotator
  init_args:
    cut_inside_words: true
data:
  corpus: swda
  folds: 11
trainer:
  accelerator: cpu
  max_epochs: 20
select: dev/segdaer
grid:
  model.states: [1, 2, 3, 4]
  model.order: [3, 4]
choose:
  model.weight: [1, 1.5, 2, 2.5, 3]
published:
  - title: Table 2 of Martínez-Hinarejos, Tamarit and Benedí (2010)
    comparable_with:
      {corpus: swda, folds: 11, options: null, given_segments: false, train_dialogues: null}
    note: The paper has SwitchBoard in 11 folds, after its own clean-up.
    columns: [test/daer, test/seger, test/segdaer]
    rows:
      states=1 order=3: [55.5, 41.8, 61.8]
      states=2 order=3: [57.1, 37.3, 65.8]
      states=3 order=3: [51.7, 35.6, 62.2]
      states=4 order=3: [54.2, 36.0, 64.3]
      states=1 order=4: [55.8, 41.7, 62.0]
      states=2 order=4: [58.3, 37.6, 67.0]
      states=3 order=4: [52.4, 35.9, 63.1]
      states=4 order=4: [55.1, 36.3, 65.4]
