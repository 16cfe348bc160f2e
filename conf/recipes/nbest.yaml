# Concepts from the recogniser's n-best list and the system's last turn.
model:
  class_path: turnlab_modules.concepts.nbest.NBest
trainer:
  max_epochs: 12    # all are used: the learning rate falls to 0 at the last
select: dev/f1
