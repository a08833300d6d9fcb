# website.py adds the navigation and the output folder to these settings.
site_name: gentools
strict: true
validation:
  anchors: warn
  unrecognized_links: warn
  omitted_files: warn

extra:
  generator: false
  polyfills: [vendor/iframe-worker/shim/index.js] # With this, search works without a server.

theme:
  name: material
  font: false
  palette: { primary: white, accent: deep orange }
  features: [navigation.tabs, navigation.footer, content.code.copy]

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 1
            show_root_heading: true
            show_source: false # The source would give away the exercises.
            show_if_no_docstring: true
            show_signature_annotations: true
            show_attribute_values: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_", "^__call__$"]
            docstring_style: null

markdown_extensions:
  - attr_list
  - md_in_html
  - sane_lists
  - toc: { permalink: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
      tex_inline_wrap: ["", ""]
      tex_block_wrap: ["", ""]

extra_css: [vendor/katex/dist/katex.min.css, site.css]
extra_javascript: [vendor/katex/dist/katex.min.js, maths.js, handout.js]
