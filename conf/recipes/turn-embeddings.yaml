# Concepts and the next system turn from one user turn: SLU+ST[-1,+1] of Bayer et al. (2017).
model:
  class_path: turnlab_modules.response.turn_embeddings.TurnEmbeddings
  init_args:
    slu: true          # false for a corpus without concepts
    offsets: [-1, 1]   # [] for a corpus without roles
trainer:
  max_epochs: 30       # it stops earlier, once dev loss no longer falls
select: [dev/cver, dev/bleu]   # the first that the variant has
keep_models: true      # so that `dialogue-model` can build on this run
