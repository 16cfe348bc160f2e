# Rebuilds the ready-made annotator, in about 20 minutes:
#   turnlab run acts-en --register acts-en-new
#   turnlab export models:/acts-en-new/latest new/
# The files in new/artifacts/model/ then replace those in modules/turnlab_modules/ready_made/acts-en/.
#
# If only the acts' definitions or the ONNX export have changed, this stores the same weights again:
#   from pathlib import Path
#   from turnlab.inference.profile import Profile
#   from turnlab.inference.stored_model import StoredModel, save_model
#
#   old = StoredModel(Path("modules/turnlab_modules/ready_made/acts-en"))
#   spec, learned = old.read()
#   model, manifest = spec.restore(learned), old.manifest
#   save_model(
#       old.folder, spec, learned, model.tasks, runtime=model.runtime(), codebook=model.fixed_acts,
#       profile=Profile(), corpus=manifest.corpus, training_dialogues=manifest.training_dialogues,
#       dev_dialogues=manifest.dev_dialogues, test_dialogues=manifest.test_dialogues,
#       training_text=model.training_text(),
#   )
description: Dev and test are invented calls. benchmarks/acts_en.py measures it on real ones.
model:
  class_path: turnlab_modules.acts.iso_tagger.IsoTagger
data:
  corpus: acts-en-data
trainer:
  max_epochs: 5
select: dev/segdaer
