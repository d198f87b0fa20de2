"""A system's cell: which items compete under pruning, and how their prospects are estimated."""

from attrs import frozen

from deductive.logic.checks import refuse, sorts_of
from deductive.logic.rules import Atom, as_body


@frozen
class EstimateFactor:
    """`table[labels…, c] * link[c, w] * context[w, position]`, with or without the link; or a table alone."""

    table: Atom
    link: Atom | None
    context: Atom | None


@frozen
class Cell:
    """The items of one type that have the same positions."""

    item: Atom
    estimate: tuple[EstimateFactor, ...]
    exempt: Atom | None


def declare_cell(item: Atom, estimate: object, exempt: Atom | None) -> Cell:
    products = as_body(estimate).products if estimate is not None else ((),)
    atoms = tuple(factor for factor in products[0] if isinstance(factor, Atom))
    shown = f"cell({item}, estimate={' * '.join(map(str, atoms)) or None}, exempt={exempt})"
    inputs = (*atoms, *([exempt] if exempt else []))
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
    """Follows each table's summed label to the input that has a position."""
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
        if chain and (len(chain) > 2 or [len(a.labels) for a in chain] != [2, 1][-len(chain) :]):
            refuse(f"{table} must be followed by at most a link between two labels, and a context", shown)
        if chain and [len(atom.positions) for atom in chain] != [0, 1][-len(chain) :]:
            refuse(f"{chain[-1]} must have one of the item's positions", shown)
        factors.append(EstimateFactor(table, chain[0] if len(chain) == 2 else None, chain[-1] if chain else None))
    if rest:
        refuse(f"{rest[0]} needs a table that joins it to the item's labels", shown)
    return tuple(factors)
