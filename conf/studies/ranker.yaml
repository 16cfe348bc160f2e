recipe: ranker
seeds: [0, 1, 2]   # trials use the first, and the best settings are trained with all
trials: 20
prune_after: 3
space:
  model.learning_rate: {low: 0.01, high: 0.1, log: true}
  model.dropout: {low: 0.0, high: 0.5, step: 0.1}
  model.size: [64, 128, 256]
  model.consensus: [true, false]
