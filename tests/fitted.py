"""Fits a recipe's model with a plain Trainer, and without a store."""

from lightning import seed_everything

from turnlab.data.datamodule import DialogueDataModule
from turnlab.experiments.plan import make_plan
from turnlab.experiments.recipe import load_recipe
from turnlab.experiments.trainer import make_trainer, quiet_lightning


def fit(model, corpus="helpdesk", **settings):
    seed_everything(0, verbose=False)
    with quiet_lightning():
        make_trainer({"accelerator": "cpu", **settings}).fit(model, DialogueDataModule(corpus))
    return model.export()


def train(recipe, corpus="helpdesk", epochs=6, first_stage=None, **settings):
    [variant] = make_plan(load_recipe(recipe, {"data.corpus": corpus, "model": settings})).variants
    model = variant.model.build()
    if first_stage:
        model.build_on(*first_stage)
    return variant.model, fit(model, corpus, max_epochs=epochs)
