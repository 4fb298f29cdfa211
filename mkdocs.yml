site_name: remapjax
strict: true
use_directory_urls: false
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - Quick start: index.md
  - Your own data:
      - Recordings: recordings.md
      - Before and after learning: comparison.md
      - How many maps?: maps.md
  - Sweeps and clusters: sweeps.md
  - The models:
      - TD learning: td.md
      - Basis adaptation: adaptation.md
      - Contexts: contexts.md
      - Extensions: extensions.md
  - Performance: performance.md
  - Architecture: architecture.md
  - Contributing: contributing.md
  - API reference: api.md
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            separate_signature: true
            show_root_heading: true
            show_source: false
