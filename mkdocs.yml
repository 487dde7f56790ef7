site_name: wipid_jax
site_description: Tell who is in a room from WiFi channel state information, in JAX.
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  font: false # The pages load nothing from elsewhere.
  features: [navigation.sections, content.code.copy]

extra:
  polyfills: [iframe-worker.js]

extra_css: [tables.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - offline # So that the built pages open, and can be searched, without a server.
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [tools/flax_constructors.py]
            merge_init_into_class: true
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            docstring_section_style: list
            docstring_options: { returns_multiple_items: false }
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
      - Captures, tables and MATLAB files: captures.md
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
