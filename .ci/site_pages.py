"""A mkdocs hook. The site has the repository's layout, so that the same links work in both."""

import re
from pathlib import Path

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ["", ".langchain", ".llama_index", ".planning", ".evaluation", ".citations", ".enrichment"]
REFERENCE = {f"budget_plugins{suffix}": f"reference/budget_plugins{suffix}.md" for suffix in PACKAGES}


def links_in(page):
    """The files of the repository that a page links to, in order."""
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", (ROOT / page).read_text(encoding="utf-8"))
    paths = ((ROOT / page).parent.joinpath(target).resolve() for target in targets)
    return [path.relative_to(ROOT).as_posix() for path in paths if path.is_file()]


def on_config(config):
    # The README ends with the table of pages, so each page's last mention gives the reading order.
    last_first = dict.fromkeys(link for link in reversed(links_in("README.md")) if link.endswith(".md"))
    reference = [{package: page} for package, page in REFERENCE.items()]
    config.nav = [{"Overview": "README.md"}, *reversed(last_first), {"API reference": reference}]


def on_files(files, config):
    paths = ["README.md"]
    for path in paths:  # it grows as pages link to further files
        if path.endswith(".md"):
            paths += [link for link in dict.fromkeys(links_in(path)) if link not in paths]
    return Files(
        [
            *(file for file in files if file.src_dir != config.docs_dir),  # the theme's
            *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths),
            *(
                File.generated(config, page, content=f"# {name}\n\n::: {name}")
                for name, page in REFERENCE.items()
            ),
        ]
    )
