site_name: deductive
site_description: Weighted deductive chart parsing in Python
use_directory_urls: false  # so that the built site can be opened from a folder, without a server

theme:
  name: readthedocs
  highlightjs: false  # Pygments highlights the code when the site is built

hooks:
  - docs/site/hooks.py
exclude_docs: |
  /site/*
  !/site/style.css
extra_css:
  - site/style.css
not_in_nav: |
  /source/
watch: [README.md, CONTRIBUTING.md, deductive, examples]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options:
              # The fields of an attrs class are its arguments, but they are in no signature that can be checked.
              warn_missing_types: false
              warn_unknown_params: false
            extensions: [docs/site/doctests.py]
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

# index.md, contributing.md and api/ are made by docs/site/hooks.py.
nav:
  - Home: index.md
  - Tutorial:
      - From a paper's rules to a parser: tutorial.md
  - Guides:
      - Parsing from Python: python.md
      - Write a grammar: guide-writing.md
      - Parse, prune and score: guide-scoring.md
      - Variations on CKY: guide-refining.md
      - Induce a grammar and report bits: guide-bits.md
      - Beam thresholding: guide-beams.md
      - Debugging a parse: debugging.md
      - Large corpora: corpora.md
      - Coming from NLTK: nltk.md
      - Contributing: contributing.md
  - Explanations:
      - Semirings: semirings.md
      - Strategies: strategies.md
      - Models: models.md
      - Latent models: latent.md
      - Architecture: architecture.md
      - Benchmarks: benchmarks.md
  - Reference:
      - The command line: command-line.md
      - Running text: text.md
      - Grammars: grammars.md
      - The workbench: workbench.md
      - Treebanks: treebanks.md
      - More than the best tree: parses.md
      - Constraints: constraints.md
      - Marginals, gradients and EM: marginals.md
      - Surprisal: surprisal.md
      - Charts and trees: charts.md
      - Rule sets: rule-sets.md
      - The rule language: rules.md
  - API reference:
      - deductive: api/deductive.md
      - Grammars: api/grammar.md
      - Treebanks: api/treebank.md
      - Semirings: api/semirings.md
      - Strategies: api/strategies.md
      - Display: api/display.md
      - Results: api/results.md
      - Errors: api/errors.md
      - NLTK and Dask: api/bridges.md
