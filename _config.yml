title: In-context learning of single-index targets
author: The iclnb contributors
only_build_toc_files: true  # readers may keep notebooks of their own among the pages
exclude_patterns: [.git, .venv]

# Give the address of the GitHub repository here, and pages gain source, Colab and Binder buttons.
repository:
  url: ""
  branch: main

# The book shows stored outputs: `make refresh` writes them and `make test` checks them.
execute:
  execute_notebooks: "off"
  stderr_output: remove

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

sphinx:
  recursive_update: true
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.githubpages, sphinx.ext.napoleon, sphinx-mathjax-offline]
  local_extensions:
    page_features: book/_tools
    built_only: book/_tools
    claim_index: book/_tools
    cross_links: book/_tools
    search_index: book/_tools
    repository_buttons: book/_tools
  config:
    include_patterns: ["book/**"]
    html_static_path: [book/_static]
    templates_path: [book/_templates]
    html_css_files: [book.css, finding.css, small_screens.css]
    html_js_files: [previews.js, small_screens.js, landing.js, download.js]
    html_context: {default_mode: auto}
    html_show_copyright: false
    html_theme_options:
      navbar_persistent: []
      footer_content_items: []
      use_fullscreen_button: false
    mathjax3_config: {options: {menuOptions: {settings: {inTabOrder: false}}}}
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_ipywidgets_js: {}  # these would come from the network
    nb_mime_priority_overrides: [[html, application/vnd.jupyter.widget-view+json, null]]
    nb_code_prompt_show: "Show the code"
    nb_code_prompt_hide: "Hide the code"
    autodoc_mock_imports: [torch]  # `make book` does not install it
    autodoc_member_order: bysource
    autodoc_typehints: none
    napoleon_use_ivar: true
    napoleon_attr_annotations: false
    default_role: literal
    copybutton_prompt_text: '>>> |\.\.\. ?'
    copybutton_prompt_is_regexp: true
