"""`mixtura deconvolve`: the distribution behind noisy estimates, counts or rates."""

from typing import Annotated

from mixtura.cli import options as shared
from mixtura.cli.options import option
from mixtura.files.options import ReadOptions

_FAMILIES = "normal, poisson, binomial, t, gamma, exponential, noncentral-chi2 or normal-scale."
_METHODS = (
    "npmle, measure, measure-normalized, choi-bulgren, cramer-von-mises, deely-kruse "
    "or blum-susarla."
)
_KNOWN = "COLUMN|NUMBER"
_FINE = "Fine control"


def deconvolve(
    files: shared.Files,
    family: Annotated[str, option("NAME", f"The kind of noise: {_FAMILIES}")],
    column: Annotated[
        str | None, option("NAME", "The observed values; needed if there is a choice.")
    ] = None,
    scale: Annotated[
        str | None, option(_KNOWN, "The standard error (normal and t); 1 for z-values.")
    ] = None,
    exposure: Annotated[str | None, option(_KNOWN, "What a count is per (poisson).")] = None,
    trials: Annotated[str | None, option(_KNOWN, "The number of trials (binomial).")] = None,
    weight: shared.Weight = None,
    method: Annotated[str, option("NAME", _METHODS)] = "npmle",
    null: Annotated[
        float | None, option("VALUE", "The value that means no effect; adds error rates.")
    ] = None,
    df: Annotated[
        float | None, option("NUMBER", "Degrees of freedom (t, noncentral-chi2).")
    ] = None,
    shape: Annotated[float | None, option("NUMBER", "The shape (gamma).")] = None,
    support: Annotated[str | None, option("A,B,...", "The only values allowed.", _FINE)] = None,
    norm: Annotated[str, option("squares|sup", "The measure methods' norm.", _FINE)] = "squares",
    split: Annotated[bool, option("", "Fit distant groups separately.", _FINE)] = True,
    weighted: Annotated[bool, option("", "Divide each interval by its noise.", _FINE)] = True,
    tol: Annotated[float | None, option("NUMBER", "The optimality gap to reach.", _FINE)] = None,
    max_iter: Annotated[int, option("N", "The most rounds of the NPMLE.", _FINE)] = 500,
    smooth: shared.Smooth = True,
    level: shared.Level = 0.95,
    threshold: shared.Threshold = None,
    out: shared.Out = None,
    save: shared.Save = None,
    plot: shared.Plot = None,
    report: shared.Report = None,
    as_json: shared.Json = False,
    *,
    options: ReadOptions,
) -> None:
    """Find the distribution behind noisy estimates, counts or rates, and improve each one."""
    from mixtura.cli.effects import fit_effects
    from mixtura.cli.job import running
    from mixtura.estimators.labelling import Questions

    if family in ("normal", "t") and scale is None:
        raise ValueError(
            f"The {family} family needs --scale, the noise of each value; give the column of "
            "standard errors or one number (1 for z-values)."
        )
    parameters = {
        "family": family, "method": method, "df": df, "shape": shape, "null": null,
        "support": None if support is None else _numbers(support), "split": split,
        "weighted": weighted, "norm": norm, "tol": tol, "max_iter": max_iter,
    }  # fmt: skip
    known = {"scale": scale, "exposure": exposure, "trials": trials}
    questions = Questions(smooth, level, threshold)
    with running(files, options, as_json, out=out, save=save, plot=plot, report=report) as job:
        fit_effects(job, parameters, column, known, weight, questions)


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--support is {text!r}; give numbers, such as 0,0.5,1.") from None
