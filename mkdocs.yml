site_name: budget-plugins
site_description: Splitters, a retriever wrapper and a context packer that share one token budget
strict: true
hooks: [.ci/site_pages.py]  # adds the README and the API reference, and sets the navigation
watch: [README.md, budget_plugins]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

validation:
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false
