"""One model, as a call in R and as a call in Python. Both read the frame `d`."""

import re
from dataclasses import dataclass, field

_CONTROLS = {"glm_nb": "tight", "zeroinfl": "tight_zeroinfl", "hurdle": "tight_hurdle"}
_EXPRESSIONS = ("weights", "offset", "subset")


@dataclass
class Call:
    function: str
    formula: str
    options: dict = field(default_factory=dict)  # as Python takes them, but with the family as code

    @property
    def python(self):
        options = (f"{name}={value if name == 'family' else repr(value)}" for name, value in self.options.items())
        return f"{self.function}({', '.join([repr(self.formula), 'd', *options])})"

    @property
    def r(self):
        options = [r_option(name, value) for name, value in self.options.items()]
        options += [f"control = {_CONTROLS[self.function]}"] if self.function in _CONTROLS else []
        return f"{self.function.replace('_', '.')}({', '.join([self._r_formula, 'data = d', *options])})"

    @property
    def _r_formula(self):
        """poisreg gives a hurdle's zero part log(exposure) as a term, which R must be told."""
        if self.function == "hurdle" and "exposure" in self.options:
            return f"{self.formula} + log({self.options['exposure']})"
        return self.formula


def r_option(name, value):
    if name == "family":
        value = re.sub(r'(tweedie.*)link="log"', r"\1link.power=0", value)
        return f"family = {value.replace('_', '.')}"
    if name == "exposure":
        return f"offset = log({value})"
    if name == "na_action":
        return f"na.action = na.{value}"
    if name == "contrasts":
        return f"contrasts = list({', '.join(f'{variable} = {kind!r}' for variable, kind in value.items())})"
    return f"{name} = {value if name in _EXPRESSIONS else repr(value)}"
