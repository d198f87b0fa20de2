"""The deduction rules of the built-in parsers. `deductive.grammar.compiled` turns a grammar into their inputs."""
