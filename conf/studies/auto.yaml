recipe: auto
trials: 12
space:
  model.regularisation: {low: 0.1, high: 10.0, log: true}
  model.cut_threshold: {low: 0.3, high: 0.7, step: 0.05}
