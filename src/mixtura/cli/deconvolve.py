"""`mixtura deconvolve`: the distribution behind noisy estimates, counts or rates."""

from typing import Annotated, Literal

from mixtura.cli import options as shared
from mixtura.cli.options import option

_FAMILIES = "normal, poisson, binomial, t, gamma, exponential, noncentral-chi2 or normal-scale."
_METHODS = (
    "npmle, measure, measure-normalized, choi-bulgren, cramer-von-mises, deely-kruse "
    "or blum-susarla."
)
_FINE = "Fine control"


def deconvolve(
    files: shared.Files,
    family: Annotated[str, option("NAME", f"The kind of noise: {_FAMILIES}")],
    column: Annotated[
        str | None, option("NAME", "The observed values; needed if there is a choice.")
    ] = None,
    weight: shared.Weight = None,
    weight_type: shared.WeightType = "auto",
    method: Annotated[str, option("NAME", _METHODS)] = "npmle",
    null: Annotated[
        str | None,
        option("VALUE|empirical", "The value that means no effect; adds error rates."),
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
    *,
    known: shared.Known,
    questions: shared.Posteriors,
    outputs: shared.FitOutputs,
    reading: shared.Reading,
) -> None:
    """Find the distribution behind noisy estimates, counts or rates, and improve each one."""
    from mixtura.cli.effects import fit_effects
    from mixtura.cli.job import running
    from mixtura.estimators.nonparametric.options import MixingOptions

    if family in ("normal", "t") and "scale" not in known:
        raise ValueError(
            f"The {family} family needs --scale, the noise of each value; give the column of "
            "standard errors or one number (1 for z-values)."
        )
    options = MixingOptions(
        family, method=method, df=df, shape=shape, null=_null(null),
        support=None if support is None else _numbers(support), split=split, weighted=weighted,
        norm=norm, tol=tol, max_iter=max_iter, weight_type=weight_type,
    )  # fmt: skip
    with running(files, reading, outputs) as job:
        fit_effects(job, options, column, known, weight, questions)


def _null(text: str | None) -> float | Literal["empirical"] | None:
    if text is None or text == "empirical":
        return "empirical" if text else None
    if isinstance(value := shared.number_or_text(text), str):
        raise ValueError(f"--null is {text!r}; give a number, such as 0, or the word empirical.")
    return value


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--support is {text!r}; give numbers, such as 0,0.5,1.") from None
