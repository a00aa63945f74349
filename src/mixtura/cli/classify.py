"""`mixtura classify`: the classes of a table's rows, from the labels of some."""

from typing import Annotated

from mixtura.cli import options as shared
from mixtura.cli.options import number_or_text, option


def classify(
    files: shared.Files,
    label: Annotated[
        str, option("COLUMN", "The rows' classes; blank or -1 where a row has no label.")
    ],
    columns: Annotated[
        str | None, option("A,B,...", "The columns to use; by default, all measurements.")
    ] = None,
    new_clusters: Annotated[
        bool, option("", "Report unlabelled rows that fit no class as new clusters.")
    ] = True,
    tails: Annotated[
        str, option("DF", "auto, normal, or the t distribution's degrees of freedom.")
    ] = "auto",
    covariance: Annotated[str, option("TYPE", "auto, tied, diag or spherical.")] = "auto",
    max_components: Annotated[int, option("K", "Where the search for components stops.")] = 256,
    weight: shared.Weight = None,
    weight_type: shared.WeightType = "auto",
    seed: Annotated[int, option("N", "The same seed gives the same fit.")] = 0,
    *,
    outputs: shared.FitOutputs,
    reading: shared.Reading,
) -> None:
    """Give every row a class, from the labels of some."""
    from mixtura.cli.classes import fit_classes
    from mixtura.cli.job import running
    from mixtura.estimators.classifier.fitting import Options

    options = Options(
        new_clusters=new_clusters,
        covariance_type=covariance,
        tails=number_or_text(tails),
        max_components=max_components,
        weight_type=weight_type,
        random_state=seed,
    )
    with running(files, reading, outputs) as job:
        fit_classes(job, options, job.names_in(columns), label, weight)
