"""The `trees` command, which validates, transforms and prints a treebank."""

import argparse

from deductive.cli.options import section
from deductive.cli.treebanks import Treebank, add_reading_sections, add_transforms_section

SUMMARY = "Validate, transform and print trees."


def add_options(command: argparse.ArgumentParser) -> None:
    add = add_reading_sections(command)
    add("--clean", action="store_true", help="clean the trees; --format words, tags and conllu always do")
    add_transforms_section(command)
    add = section(command, "output")
    add(
        "--format",
        choices=("tree", "words", "tags", "pretty", "svg", "conllu"),
        default="tree",
        help="print each tree on one line (default), only its words or tags, a drawing in text or SVG, or its "
        "dependencies in CoNLL-U",
    )


def run(options: argparse.Namespace) -> int:
    from deductive.cli.terminal import Output
    from deductive.display.conllu import conllu

    form, figures, output = options.format, [], Output("trees", None)
    treebank = Treebank(options, cleans=options.clean or form in ("words", "tags", "conllu"), skips_faults=True)
    # A parser's output may have a number before a tree, or a text such as "no parse!" in place of one.
    for count, (tree, _, _, number, failure) in enumerate(treebank.entries(), 1):
        if form == "svg":
            figures.append((tree, number if tree else failure))
        elif form == "conllu":
            if tree and tree.leaves():
                print(conllu(tree, count, treebank.heads))
        elif tree is None:
            print("" if form in ("words", "tags") else failure)
        elif form == "pretty":
            if number:
                output.write(number)
            output.write(tree.__rich__() if output.is_terminal else tree.pretty())
            output.write("")
        elif form == "tree":
            print(f"{number}\t{tree}" if number else tree)
        elif form == "words" or options.tags_as_leaves:
            print(*(word for word, _ in tree.tagged()))
        else:
            print(*(tag or word for word, tag in tree.tagged()))
    if form == "svg":
        from deductive.display.svg import Figure, trees_svg

        print(trees_svg(Figure(*figure) for figure in figures))
    return int(bool(treebank.faults) and not options.skip_bad)
