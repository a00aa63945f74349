"""The fitted value of `NonparametricMixture`, which the command uses without scikit-learn."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, ClassVar

from mixtura.data.columns import Columns, Level
from mixtura.estimators.nonparametric.inputs import OWNER, Arguments, Given, refuse_own_values
from mixtura.estimators.nonparametric.options import MixingOptions, make_family, make_settings
from mixtura.estimators.nonparametric.record import family_entries, restore_model, to_record
from mixtura.estimators.saving import Record
from mixtura.families import Family
from mixtura.mixing.fit import fit_mixing
from mixtura.mixing.model import MixingModel
from mixtura.mixing.noise import COVARIATES, Noise

if TYPE_CHECKING:
    from mixtura.report.summary import Summary


@dataclass(frozen=True)
class MixingFit:
    """A model together with the form of the input that it takes."""

    kind: ClassVar[str] = OWNER

    model: MixingModel
    columns: Columns
    covariates: Columns | None
    n_rows: int
    """Those of no weight too."""

    @property
    def name(self) -> str:
        return self.columns.names[0] if self.columns.names else "x"

    def bound(
        self, X: object, given: Given, for_posteriors: bool = False
    ) -> tuple[MixingModel, Arguments]:
        """The arguments of a method, and the model with any single numbers among them."""
        arguments = Arguments.of(X, given, self.model.noise, self.columns, self.covariates)
        if for_posteriors and self.covariates and COVARIATES not in arguments.extras:
            raise ValueError("The model was fitted with covariates; give those of these rows too.")
        return replace(self.model, noise=arguments.noise), arguments

    def summary(self) -> "Summary":
        from mixtura.report.mixing_summary import summarise_mixing

        return summarise_mixing(self.model)

    def record(self) -> Mapping[str, object]:
        covariates = None
        if (columns := self.covariates) is not None:
            levels = [columns.levels.get(column) for column in range(columns.count)]
            covariates = {"names": columns.names, "levels": levels}
        return {**to_record(self.model), "n_rows": self.n_rows, "covariates": covariates}


def fit(options: MixingOptions, X: object, sample_weight: object, given: Given) -> MixingFit:
    family = make_family(options.family, options.df, options.shape)
    settings = make_settings(options, family)
    unstated = Noise(family, None if family.known == "trials" else 1.0)
    noise = Arguments.of(None, {"scale": options.scale}, unstated).noise
    arguments = Arguments.of(X, given, noise)
    if arguments.covariates and settings.support is not None:
        raise ValueError("Covariates would move θ off a fixed support; leave one of the two out.")
    reader = arguments.reader(training=True)
    training = reader.training(arguments.X, sample_weight, arguments.extras, options.weight_type)
    weighting = training.weighting
    if weighting.doubt:
        warnings.warn(weighting.doubt, UserWarning, stacklevel=3)
    if arguments.covariates:
        refuse_own_values(training.rows.sample(1000, 0), arguments.covariates)
    model = fit_mixing(
        training.counted(), weighting, arguments.noise, settings, arguments.covariates
    )
    return MixingFit(model, training.columns, arguments.covariates, training.n_given)


def parameters(options: MixingOptions) -> dict[str, object]:
    """The options for a model file, where a family goes by its name."""
    entries = {field.name: getattr(options, field.name) for field in fields(MixingOptions)}
    return entries | (family_entries(options.family) if isinstance(options.family, Family) else {})


def restore(record: Record, names: tuple[str, ...] | None) -> MixingFit:
    try:
        options = MixingOptions(**record.part("parameters").entries)  # type: ignore[arg-type]
    except TypeError:
        raise ValueError("it has an unknown parameter") from None
    make_settings(options, make_family(options.family, options.df, options.shape))
    covariates = None
    if record.has("covariates"):
        part = record.part("covariates")
        each: tuple[list[Level] | None, ...] = part.items("levels", list | None)
        levels = {column: tuple(some) for column, some in enumerate(each) if some is not None}
        labels = part.items("names", str, len(each)) if part.has("names") else None
        covariates = Columns(len(each), labels, levels)
    model = restore_model(record, covariates.count if covariates else 0)
    return MixingFit(model, Columns(1, names), covariates, int(record.number("n_rows")))
