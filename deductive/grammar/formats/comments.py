"""Telling a comment at the end of a rule from `#`, the Penn Treebank's tag for the pound sign."""

from collections import Counter
from collections.abc import Sequence

from deductive.grammar.formats.listing import Listing
from deductive.grammar.spelling import is_quoted, unquote


def strip_comments(listings: Sequence[Listing]) -> None:
    """Cut the comments from the rules, in place. Each file decides for itself what a bare `#` is."""
    with_tag = [listing for listing in listings if listing.with_hash and _strip(listing)]
    if with_tag:
        rules_using = Counter(
            word
            for listing in listings
            for parent, children in zip(listing.parents, listing.right_sides, strict=True)
            for word in {parent, *map(unquote, children)}
        )
        for listing in with_tag:
            _refuse_likely_comments(listing, rules_using)


def _strip(listing: Listing) -> bool:
    """Cut one file's comments, and say whether `#` is a symbol in it."""
    right_sides = listing.right_sides
    # A tag made from `#`, such as `#^QP`, has rules; the first word of a comment has none.
    tags = {"#"} | {listing.parents[rule] for rule in listing.with_hash}
    for rule in listing.with_hash:
        right_sides[rule] = _before_comment(right_sides[rule], tags)
    if any(listing.parents[rule] == "#" or right_sides[rule][-1:] == ("#",) for rule in listing.with_hash):
        return True
    tags.remove("#")
    for rule in listing.with_hash:
        if right_sides[rule][:1] == ("#",):
            raise listing.error(
                rule,
                "this # could be a symbol, or a comment on an empty rule; "
                'quote the symbol ("#") or move the comment to a line of its own',
            )
        right_sides[rule] = _before_comment(right_sides[rule], tags)
    return False


def _before_comment(children: tuple[str, ...], tags: set[str]) -> tuple[str, ...]:
    for position, child in enumerate(children[1:], 1):
        if child.startswith("#") and child not in tags:
            return children[:position]
    return children


def _refuse_likely_comments(listing: Listing, rules_using: Counter[str]) -> None:
    for rule in listing.with_hash:
        children = listing.right_sides[rule]
        if "#" not in children:
            continue
        for child in children[children.index("#") :]:
            if child not in ("#", listing.parents[rule]) and not is_quoted(child) and rules_using[child] == 1:
                raise listing.error(
                    rule,
                    f"# is a symbol in this file, where it is a parent or ends a rule, but {child!r} after "
                    "it occurs nowhere else and looks like a comment; "
                    f'quote the symbol ("{child}") or move the comment to a line of its own',
                )
