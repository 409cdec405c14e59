site_name: crowdfit
site_description: True labels, annotator reliability and classifiers from annotators who disagree
# Pages are plain .html files, so the site also opens from a folder. Its search needs `mkdocs serve`.
use_directory_urls: false

theme:
  name: material
  font: false  # web fonts would need the network
  features: [content.code.copy, navigation.footer, navigation.tabs]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [scripts/docs_hooks.py]

markdown_extensions:
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false  # read the source, and import nothing
            extensions: [scripts/docs_hooks.py:Docstrings]
            docstring_style: numpy
            docstring_section_style: list
            # Docstrings give types in words, and group arguments that the signature lists apart.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - glossary.md
  - Guides:
      - guides/model-judges.md
      - guides/weekly-labelling.md
      - guides/rating-study.md
      - guides/text-and-images.md
      - guides/crowd-kit.md
  - Your data:
      - input.md
      - layouts.md
      - exports.md
      - questions.md
      - features.md
      - images.md
      - simulate.md
  - Labels:
      - Classes: consensus.md
      - grades.md
      - numbers.md
      - multi-label.md
      - pairs.md
      - dask.md
  - Quality:
      - audit.md
      - report.md
      - warnings.md
      - agreement.md
      - estimates.md
      - panel.md
      - plan.md
  - Learning:
      - classifiers.md
      - regression.md
      - neural.md
      - backbones.md
      - baselines.md
      - compare.md
      - plots.md
  - Reference:
      - commands.md
      - outputs.md
      - python.md
      - model-files.md
      - API:
          - api/labels.md
          - api/aggregators.md
          - api/learners.md
          - api/analysis.md
          - api/modules.md
      - Mathematics:
          - default-aggregator.md
          - default-classifier.md
      - architecture.md
  - Benchmarks:
      - consensus-benchmark.md
      - classifier-benchmark.md
      - audit-benchmark.md
      - reproduction.md
      - speed.md
      - benchmarks.md
