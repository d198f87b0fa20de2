"""The `trees` command."""

import argparse

from deductive.cli.treebanks import Treebank, add_treebank_options

SUMMARY = "Validate, transform and print trees."


def add_options(command: argparse.ArgumentParser) -> None:
    add_treebank_options(command)
    command.add_argument("--clean", action="store_true", help="take out empty elements and function tags")
    formats = ("tree", "words", "tags", "pretty", "svg", "conllu")
    command.add_argument("--format", choices=formats, default="tree", help="(default: %(default)s)")


def run(options: argparse.Namespace) -> int:
    from deductive.cli.terminal import Output
    from deductive.display.conllu import conllu

    form, figures, output = options.format, [], Output("trees", None)
    treebank = Treebank(options, cleans=options.clean or form in ("words", "tags", "conllu"), goes_on=True)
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
        else:
            print(*(word if form == "words" or options.tags_as_leaves else tag or word for word, tag in tree.tagged()))
    if form == "svg":
        from deductive.display.svg import Figure, trees_svg

        print(trees_svg(Figure(*figure) for figure in figures))
    return int(bool(treebank.faults) and not options.skip_bad)
