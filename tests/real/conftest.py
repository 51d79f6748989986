import pytest

from harness import applications
from harness.programs import install_pypi_packages
from harness.sites import HOSTS, DirectoryRoutes


@pytest.fixture
def admin(tmp_path):
    with applications.run_django_admin(tmp_path, "app.test", HOSTS["app.test"]) as admin_site:
        yield admin_site


@pytest.fixture(scope="session")
def react_bundle():
    return applications.build_react()


@pytest.fixture
def react_site(app, react_bundle):
    app.routes = DirectoryRoutes(react_bundle, app.routes | {"/save": ""})
    app.add_page("<script src=/app.js></script>")
    return app


@pytest.fixture
def docs_site(start_site):
    """The Python documentation, from Debian."""
    listener = start_site("read.test")
    listener.routes = DirectoryRoutes(applications.install_python_docs(), {})
    return listener


@pytest.fixture(scope="session")
def miniwob_pages():
    return install_pypi_packages("miniwob") / "miniwob/html"
