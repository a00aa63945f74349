"""`mixtura cluster`: a normal mixture of a table's numeric columns."""

from typing import Annotated

from mixtura.cli import options as shared
from mixtura.cli.options import number_or_text, option


def cluster(
    files: shared.Files,
    columns: Annotated[
        str | None, option("A,B,...", "The columns to use; by default, all measurements.")
    ] = None,
    components: Annotated[str, option("K", "The number of normal components.")] = "auto",
    max_components: Annotated[int, option("K", "Where the search for components stops.")] = 64,
    covariance: Annotated[
        str, option("TYPE", "full, tied, diag, spherical, or mclust's, as VEV.")
    ] = "full",
    step: Annotated[str, option("S", "auto, optimal, or a number between 0 and 2.")] = "auto",
    compare: Annotated[
        str | None, option("COLUMN", "Count the clusters against this column, which is not fitted.")
    ] = None,
    weight: shared.Weight = None,
    weight_type: shared.WeightType = "auto",
    seed: Annotated[int, option("N", "The same seed gives the same fit.")] = 0,
    *,
    outputs: shared.FitOutputs,
    reading: shared.Reading,
) -> None:
    """Find the clusters in a table, small ones included."""
    from mixtura.cli.clusters import fit_clusters
    from mixtura.cli.job import running
    from mixtura.estimators.gaussian.options import Options

    options = Options(
        _components(components),
        max_components=max_components,
        covariance_type=covariance,
        step=number_or_text(step),
        weight_type=weight_type,
        random_state=seed,
    )
    with running(files, reading, outputs) as job:
        fit_clusters(job, options, job.names_in(columns), weight, compare)


def _components(text: str) -> int | str:
    try:
        return int(text)
    except ValueError:
        return text  # "auto", or something for the estimator to refuse
