"""`mixtura predict`: a saved model applied to another file."""

from pathlib import Path
from typing import Annotated

import typer

from mixtura.cli import options as shared
from mixtura.cli.options import option


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by --save.")],
    files: shared.Files,
    columns: Annotated[
        str | None, option("A,B,...", "This file's names for the model's columns, in order.")
    ] = None,
    errors: shared.Errors = None,
    weight: shared.Weight = None,
    unlikely: Annotated[
        float, option("RATE", "The share of ordinary rows that may be marked as unlikely.")
    ] = 1e-4,
    *,
    known: shared.Known,
    questions: shared.Posteriors,
    outputs: shared.RowOutputs,
    reading: shared.Reading,
) -> None:
    """Label or estimate the rows of a file with a saved model."""
    from mixtura.cli.classes import predict_classes
    from mixtura.cli.clusters import predict_clusters
    from mixtura.cli.effects import predict_effects
    from mixtura.cli.job import running
    from mixtura.estimators.classifier.fitted import ClassifierFit
    from mixtura.estimators.loading import restore_fitted
    from mixtura.estimators.nonparametric.fitted import MixingFit
    from mixtura.estimators.nonparametric.labels import Questions
    from mixtura.files.models import read_model
    from mixtura.files.names import name_key
    from mixtura.files.read.selection import Request

    if not 0 < unlikely < 1:
        raise ValueError(f"--unlikely cannot be {unlikely:g}; give a share such as 0.01.")
    saved = read_model(model)
    with running(files, reading, outputs, model) as job:
        names = job.names_in(columns) or saved.columns
        for name in [] if columns else names or []:
            try:
                job.table.find(name)
            except ValueError as error:
                raise ValueError(
                    f"{error} If the model's columns have other names here, list them in order "
                    "with --columns."
                ) from None
        saved_weight = saved.roles.get("weight", "")
        if weight is None and name_key(saved_weight) in map(name_key, job.table.names):
            weight = saved_weight
        if isinstance(fitted := restore_fitted(saved, model), MixingFit):
            if errors is not None:
                raise ValueError(f"{model} is from deconvolve; give --scale in place of --errors.")
            predict_effects(job, fitted, names, saved.roles, known, weight, questions, unlikely)
        elif known or questions != Questions():
            command = "classify" if isinstance(fitted, ClassifierFit) else "cluster"
            raise ValueError(f"{model} is from {command}; leave out the options for deconvolve.")
        elif isinstance(fitted, ClassifierFit):
            if errors is not None:
                raise ValueError(f"{model} is from classify, which takes no errors; omit --errors.")
            predict_classes(job, fitted, names, weight, unlikely)
        else:
            if errors is None and (errors := saved.roles.get("errors")):
                try:
                    Request(roles={"errors": tuple(job.names_in(errors) or ())}).find(job.table)
                except ValueError:
                    errors = None  # so that this file's own are asked for
            predict_clusters(job, fitted, names, weight, errors, unlikely)
