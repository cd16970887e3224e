"""What `check()` says of the variances between groups. Neither a singular fit nor few groups is a fault."""

from poisreg.diagnostics.finding import Finding, ok, problem
from poisreg.errors import listing
from poisreg.models.mixed_notes import notes_by_kind
from poisreg.models.model import Model

_FEW_GROUPS = 10  # with fewer, a 95% Wald interval of a predictor that is constant within groups covers under 90%

_VARIANCES = "Random effects"


def variance_findings(model: Model) -> list[Finding]:
    if model.random_effects is None:
        return []
    notes = notes_by_kind(model)
    report = [ok(_VARIANCES, note) for note in notes.singular]
    report += [problem(_VARIANCES, note, "fit.varcorr()") for note in notes.faults]
    if not (report or model.random_effects.is_singular):
        report.append(ok(_VARIANCES, "The fit is not singular: no variance is 0, and no correlation is -1 or 1."))

    sizes = {columns.groups.name: len(columns.groups) for columns in model.frame.groupings}
    if few := [f"{name} has only {size}" for name, size in sizes.items() if size < _FEW_GROUPS]:
        text = f"{listing(few)}, so the variance between them is poorly known: see varcorr(conf_int=True)."
        if not model.family.estimates_dispersion:
            text += " The intervals of the intercept, and of predictors that vary only between them, are too narrow."
        report.append(ok("Few groups", text))
    return report
