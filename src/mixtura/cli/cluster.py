"""`mixtura cluster`: the groups among a table's rows."""

from typing import Annotated

from mixtura.cli import options as shared
from mixtura.cli.options import number_or_text, option

_GAUSSIAN = "A plain normal mixture instead, by maximum likelihood"


def cluster(
    files: shared.Files,
    columns: Annotated[
        str | None, option("A,B,...", "The columns to use; by default, all measurements.")
    ] = None,
    clusters: Annotated[
        str | None, option("K", "The number of clusters; by default it is chosen.")
    ] = None,
    min_cluster_size: Annotated[
        int | None, option("N", "Groups of fewer rows get the label -1.")
    ] = None,
    tails: Annotated[
        str | None, option("DF", "auto, normal, or the t distribution's degrees of freedom.")
    ] = None,
    covariance: Annotated[
        str | None, option("TYPE", "full, tied, diag, spherical, or mclust's, as VEV.")
    ] = None,
    max_components: Annotated[
        int | None, option("K", "Where the search for components stops.")
    ] = None,
    components: Annotated[
        str | None, option("K", "The number of normal components, or auto.", _GAUSSIAN)
    ] = None,
    step: Annotated[
        str | None, option("S", "auto, optimal, or a number between 0 and 2.", _GAUSSIAN)
    ] = None,
    compare: Annotated[
        str | None, option("COLUMN", "Count the clusters against this column, which is not fitted.")
    ] = None,
    errors: shared.Errors = None,
    weight: shared.Weight = None,
    weight_type: shared.WeightType = "auto",
    seed: Annotated[int, option("N", "The same seed gives the same fit.")] = 0,
    *,
    outputs: shared.FitOutputs,
    reading: shared.Reading,
) -> None:
    """Find the clusters in a table, small ones included."""
    from mixtura.cli.clusters import Options, fit_clusters
    from mixtura.cli.job import running
    from mixtura.estimators.gaussian.options import Options as GaussianOptions
    from mixtura.estimators.mixture.options import STRUCTURES
    from mixtura.estimators.mixture.options import Options as MixtureOptions

    options: Options
    if components is None and step is None and covariance in (None, *STRUCTURES):
        options = MixtureOptions(_count(clusters), tails=number_or_text(tails or "auto"))
        if min_cluster_size is not None:
            options.min_cluster_size = min_cluster_size
    elif (clusters, min_cluster_size, tails) == (None, None, None):
        options = GaussianOptions(_count(components), step=number_or_text(step or "auto"))
    else:
        raise ValueError(
            "--clusters, --min-cluster-size and --tails do not go with --components, --step or a "
            "--covariance other than full, tied, diag or spherical; leave out one or the other."
        )
    options.weight_type, options.random_state = weight_type, seed
    options.covariance_type = covariance or options.covariance_type
    if max_components is not None:
        options.max_components = max_components
    with running(files, reading, outputs) as job:
        fit_clusters(job, options, job.names_in(columns), weight, compare, errors)


def _count(text: str | None) -> int | str:
    try:
        return "auto" if text is None else int(text)
    except ValueError:
        return text or ""  # "auto", or something for the fit to refuse
