"""What the form of an expression shows: the columns that it reads, and whether it is a logarithm or a step."""

from collections.abc import Iterable, Mapping

from poisreg.errors import ArgumentError, listing, suggestion
from poisreg.formula.syntax import Bracket, Chain, FunctionCall, Name, Node, Unary
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.coefficients import MOST_NAMES_LISTED
from poisreg.models.parameters import Term

# These give each distinct value a level of its own, and know no other values.
_LABELLING_FUNCTIONS = frozenset(
    {"factor", "as.factor", "ordered", "as.ordered", "C", "relevel", "droplevels", "addNA"}
    | {"interaction", "paste", "paste0", "as.character"}
)
_ROUNDING_FUNCTIONS = frozenset({"cut", "floor", "ceiling", "ceil", "round", "signif", "trunc", "sign", "as.integer"})
_LOGICAL_FUNCTIONS = frozenset({"as.logical", "xor", "is.na", "isnan"})
_STEP_FUNCTIONS = _LABELLING_FUNCTIONS | _ROUNDING_FUNCTIONS | _LOGICAL_FUNCTIONS
_STEP_OPERATORS = frozenset({"==", "!=", "<", "<=", ">", ">=", "&", "|", "%in%", "%/%"})
_WRAPPERS = ("I", "offset")


def data_columns(frame: ModelFrame, nodes: Iterable[Node]) -> list[str]:
    """The names in these expressions that have a value for each row, unlike a constant such as pi."""
    names = dict.fromkeys(name for node in nodes for name in node.names())
    return [name for name in names if frame.formula_state.varies_by_row(name)]


def columns_behind(frame: ModelFrame, term: Term) -> list[str]:
    """The data's columns that a term reads: x and g for log(x):g."""
    variables = frame.spec.term_nodes
    return data_columns(frame, [variables[label] for label in term.key])


def explanatory_columns(frame: ModelFrame) -> list[str]:
    """The columns behind the terms that the user wrote, which the exposure in a hurdle's zero part is not."""
    formula = frame.spec.written_formula or frame.spec.formula
    return data_columns(frame, formula.variables.values())


def names_given(names: object) -> list[str]:
    """What a user gave as one name, as a list of names, or as None."""
    if names is None:
        return []
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        names = [names]
    texts = []
    for name in names:
        if not isinstance(name, str):
            raise ArgumentError(f'Predictors are given by name, as in "x" or ["x", "g"], not as {name!r}.')
        texts.append(name)
    return texts


def columns_named(frame: ModelFrame, terms: object, nodes: Mapping[str, Node]) -> list[str]:
    """The columns behind `nodes` that a user means by a name, a term such as log(x) or a:b, or a list of those."""
    known = data_columns(frame, nodes.values())
    names = []
    for term in names_given(terms):
        is_whole = term in known or term in nodes
        if "~" in term and not is_whole:
            raise ArgumentError(
                f'Predictors are given by name, and not as the formula {term!r}. For ~ a | b write "a", by="b", and '
                "for pairwise comparisons call pairs() on the result."
            )
        labels = [term] if is_whole else [label.strip() for label in term.replace("*", ":").split(":")]
        for label in labels:
            candidates = nodes[label].names() if label in nodes else [label]
            if label in frame.spec.formula.groups and label not in nodes and label not in known:
                raise ArgumentError(
                    f'{label} makes the groups of a random term. For results by group, pass random="fitted" to '
                    "emmeans(), plot_effect() or standardized_rates(), or see ranef()."
                )
            if not any(name in known for name in candidates):
                raise ArgumentError(
                    f"{label} is not a predictor of the model.{suggestion(label, known)} "
                    f"It has {listing(explanatory_columns(frame), MOST_NAMES_LISTED) or 'none'}."
                )
            names += [name for name in candidates if name in known]
    return list(dict.fromkeys(names))


def function_name(node: Node) -> str:
    """The function that a node calls, without a prefix such as `np.`; empty if the node is no call."""
    if not isinstance(node, FunctionCall):
        return ""
    name = node.function.rpartition("::")[2]
    for prefix in ("np.", "numpy.", "math."):
        name = name.removeprefix(prefix)
    return name


def unwrapped(node: Node) -> Node:
    """The expression inside any brackets, I() and offset()."""
    while isinstance(node, Bracket) or function_name(node) in _WRAPPERS:
        node = node.children[0]
    return node


def is_step(node: Node) -> bool:
    """Whether the node's value stays put under almost every small change of its arguments."""
    if isinstance(node, Chain):
        return node.operators[-1] in _STEP_OPERATORS
    if isinstance(node, Unary):
        return node.operator == "!"
    return function_name(node) in _STEP_FUNCTIONS


def enters_only_through_steps(name: str, node: Node) -> bool:
    """True of x in I(x > 2) * z, whose derivative by x is 0 wherever it has one."""
    if isinstance(node, Name):
        return node.name != name
    return is_step(node) or all(enters_only_through_steps(name, child) for child in node.children)


def is_used_as_labels(name: str, node: Node) -> bool:
    """Whether the column's own values become levels somewhere in the node, as in factor(x) or paste(x, g)."""
    for inner in node.walk():
        is_labelling = function_name(inner) in _LABELLING_FUNCTIONS
        if is_labelling and not all(enters_only_through_steps(name, child) for child in inner.children):
            return True
    return False


def calls_user_function(frame: ModelFrame, node: Node) -> bool:
    return isinstance(node, FunctionCall) and callable(frame.spec.env.get(node.function))


def can_jump(frame: ModelFrame, node: Node) -> bool:
    """Whether the expression may be discontinuous. Nothing is known of a user's function, so it may."""
    for inner in node.walk():
        is_remainder = isinstance(inner, Chain) and not {"%%", "%/%"}.isdisjoint(inner.operators)
        is_choice = function_name(inner) in ("ifelse", "where")
        if is_step(inner) or is_remainder or is_choice or calls_user_function(frame, inner):
            return True
    return False


def exposure_inside(offset: Node) -> Node | None:
    """The t of an offset that is written log(t)."""
    inside = unwrapped(offset)
    if function_name(inside) == "log" and len(inside.children) == 1:
        return inside.children[0]
    return None


def spoken(node: Node) -> str:
    """The node's label, or "the exposure" for an argument that was given as an array and is labelled <exposure>."""
    if isinstance(node, Name) and node.label.startswith("<"):
        return f"the {node.label.strip('<>')}"
    return node.label
