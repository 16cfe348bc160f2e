# For acts or intents of your own:  turnlab run auto --data.corpus sheet.xlsx --register my-acts
model:
  class_path: turnlab_modules.acts.auto.annotator.Auto
baselines:
  tf-idf: {class_path: turnlab_modules.acts.baselines.TfidfLabeller}
  majority: {class_path: turnlab_modules.acts.baselines.Majority}
select: dev/segdaer
