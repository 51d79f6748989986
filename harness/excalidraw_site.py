"""Serves Excalidraw from npm, with its fonts on the same site."""

import shutil

from harness.applications import HARNESS_DIRECTORY
from harness.programs import NODE_ENVIRONMENT, install_npm_packages, run_command
from harness.sites import DirectoryRoutes


def serve_excalidraw(site):
    """Returns the URL of a page on which the global `drawing` is Excalidraw's API."""
    directory = install_npm_packages(HARNESS_DIRECTORY / "excalidraw")
    options = ["--bundle", "--splitting", "--format=esm", "--minify", "--jsx=automatic", "--outdir=built"]
    options += ["--external:*.woff2", "--log-level=error"]
    run_command(
        directory / "node_modules/.bin/esbuild", "app.jsx", *options, cwd=directory, env=NODE_ENVIRONMENT
    )
    fonts = directory / "node_modules/@excalidraw/excalidraw/dist/prod/fonts"
    shutil.copytree(fonts, directory / "built/fonts", dirs_exist_ok=True)
    site.routes = DirectoryRoutes(directory / "built", site.routes)
    return site.add_page(
        "<title>Excalidraw</title><link rel=stylesheet href=/app.css>"
        "<body style='margin: 0'><div id=root style='height: 100vh'></div>"
        "<script>EXCALIDRAW_ASSET_PATH = '/'</script><script type=module src=/app.js></script>"
    )
