"""A system's cell declaration: which items compete under pruning, and how their outside scores are estimated."""

from attrs import frozen

from deductive.logic.checks import refuse, sorts_of
from deductive.logic.rules import Atom, as_body


@frozen
class EstimateFactor:
    """One factor of an item's outside estimate. It is `table[labels]`, or one of these sums:

        the sum over c of        table[labels, c] * context[c, position]
        the sum over c and w of  table[labels, c] * link[c, w] * context[w, position]

    The labels and the position are the item's own. So `context` can be the words, and `link` their classes.
    """

    table: Atom
    link: Atom | None
    context: Atom | None


@frozen
class Cell:
    """What `System.cell` declares. A cell holds the items of one type that have the same positions.

    Attributes:
        item: that type of item, with a variable in each field.
        estimate: the factors of an item's outside estimate.
        exempt: an input that lists the labels that are never pruned.
    """

    item: Atom
    estimate: tuple[EstimateFactor, ...]
    exempt: Atom | None


def declare_cell(item: Atom, estimate: object, exempt: Atom | None) -> Cell:
    """Check the arguments of `System.cell`, and make a `Cell` of them. Raises `RuleError` if they are faulty."""
    products = as_body(estimate).products if estimate is not None else ((),)
    atoms = tuple(factor for factor in products[0] if isinstance(factor, Atom))
    shown = f"cell({item}, estimate={' * '.join(map(str, atoms)) or None}, exempt={exempt})"
    inputs = (*atoms, exempt) if exempt else atoms
    sorts_of((item, *inputs), shown)
    if item.relation.is_input or not all(atom.relation.is_input for atom in inputs):
        refuse("a cell holds items, and its estimate and exemptions are inputs", shown)
    for atom in (item, *inputs):
        fields = atom.arguments if atom is item else (*atom.labels, *(p - p.constant for p in atom.positions))
        if atom.definitions or not all(field.variable for field in fields) or len(set(atom.names)) < len(fields):
            refuse(f"each field of {atom} must be a variable of its own", shown)
    if exempt and not set(exempt.names) <= set(item.label_names):
        refuse(f"{exempt} may mention the item's labels only", shown)
    if len(products) > 1 or len(atoms) < len(products[0]):
        refuse("an estimate is a product of inputs", shown)

    return Cell(item, _factors(item, atoms, shown), exempt)


def _factors(item: Atom, atoms: tuple[Atom, ...], shown: str) -> tuple[EstimateFactor, ...]:
    """Group an estimate's atoms into factors, following each table's summed variable to an input with a position."""
    tables = [atom for atom in atoms if not atom.positions and set(atom.names) & set(item.names)]
    rest = [atom for atom in atoms if atom not in tables]
    factors = []
    for table in tables:
        chain, summed = [], [name for name in table.names if name not in item.names]
        while summed:
            joined = next((atom for atom in rest if summed[0] in atom.names), None)
            if joined is None or len(summed) > 1:
                refuse(f"the variable {summed[-1]} is unbound: it must lead to an input at a position", shown)
            rest.remove(joined)
            chain.append(joined)
            summed = [name for name in joined.names if name not in item.names and name != summed[0]]
        if [len(atom.labels) for atom in chain] not in ([], [1], [2, 1]):
            refuse(f"{table} must be followed by at most a link between two labels, and a context", shown)
        if [len(atom.positions) for atom in chain] not in ([], [1], [0, 1]):
            refuse(f"{chain[-1]} must have one of the item's positions", shown)
        factors.append(EstimateFactor(table, chain[0] if len(chain) == 2 else None, chain[-1] if chain else None))
    if rest:
        refuse(f"{rest[0]} needs a table that joins it to the item's labels", shown)
    return tuple(factors)
