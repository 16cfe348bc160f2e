# A recipe with a grid and a choice that trains in seconds, for tests of the platform.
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
