site_name: wipid_jax
site_description: Tell who is in a room from WiFi channel state information, in JAX.
strict: true
use_directory_urls: false # So that the built pages open without a server.
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # The pages load nothing from elsewhere.

extra_css: [tables.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            docstring_section_style: list
            members_order: source
            filters: ["!^_"]

nav:
  - Start here: index.md
  - Tutorials:
      - tutorials/logs-to-model.md
      - tutorials/own-idea.md
      - tutorials/your-room.md
  - Data:
      - radios.md
      - captures.md
      - datasets.md
  - Models:
      - network.md
      - recipes.md
      - training.md
      - accelerators.md
      - scores.md
      - batch-output.md
      - export.md
  - Python:
      - api.md
      - own-training.md
  - Naming people:
      - enrolment.md
      - live.md
  - Measurements:
      - results.md
      - performance.md
  - Reference:
      - commands.md
      - reference.md
  - Development:
      - contributing.md
