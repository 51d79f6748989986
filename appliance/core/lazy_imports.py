"""Imports submodules of a large package without running the package's `__init__`."""

import importlib.util
import sys


def defer_package_init(*packages: str) -> None:
    """Defers each package's `__init__` until one of its attributes is read. List parent packages first."""
    for name in packages:
        if name not in sys.modules:
            _register_lazy_package(name)


def _register_lazy_package(name: str) -> None:
    spec = importlib.util.find_spec(name)
    assert spec and spec.loader
    loader, package = spec.loader, importlib.util.module_from_spec(spec)

    def load_attribute(attribute: str) -> object:
        # `from package import module` looks for the attribute first.
        if attribute.startswith("__") or importlib.util.find_spec(f"{name}.{attribute}"):
            raise AttributeError(attribute)
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load_attribute
    sys.modules[name] = package
    if parent := sys.modules.get(spec.name.rpartition(".")[0]):
        setattr(parent, name.rpartition(".")[2], package)
