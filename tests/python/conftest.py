"""Points JAX at this checkout's build and turns on every check. A variable that is already set is left alone."""

import os
import sys
from pathlib import Path

import pytest

import validation

ROOT = Path(__file__).resolve().parents[2]
NEW_VULKAN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pumice-dev/vulkan"

pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


def pytest_configure(config):
    os.environ.setdefault("PUMICE_LIBRARY", str(ROOT / "build/release/plugin_api/libpumice.so"))
    os.environ.setdefault("PUMICE_CHECK", "1")
    os.environ.setdefault("JAX_PLATFORMS", "vulkan,cpu")
    sys.path.insert(0, str(ROOT / "python"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")]))
    if "vulkan" in os.environ["JAX_PLATFORMS"]:
        configure_vulkan()


def configure_vulkan():
    for driver in NEW_VULKAN.glob("share/vulkan/icd.d/lvp_icd.*.json"):
        os.environ.setdefault("VK_DRIVER_FILES", str(driver))
    os.environ.setdefault("VK_INSTANCE_LAYERS", validation.LAYER)
    if is_validating() and NEW_VULKAN.is_dir():
        validation.prefer_layer_under(NEW_VULKAN)


def is_validating():
    return validation.LAYER in os.environ.get("VK_INSTANCE_LAYERS", "")


def pytest_report_header(config):
    names = ("JAX_PLATFORMS", "PUMICE_LIBRARY", "VK_DRIVER_FILES", "VK_INSTANCE_LAYERS")
    return [f"{name}={os.environ.get(name, '')}" for name in names]


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    output = "".join(text for title, text in report.sections if title == f"Captured stdout {call.when}")
    if not report.failed and validation.has_report(output):
        report.outcome, report.longrepr = "failed", "Vulkan's validation layer reported a fault."
    return report


@pytest.fixture(scope="session", autouse=True)
def working_validation_layer():
    """A layer that failed to load would be as silent as a clean run."""
    import jax  # Only now is the environment ready for it.

    if is_validating():
        assert validation.layer_reports_mistakes(), (
            "Vulkan's validation layer does not load. Install vulkan-validationlayers, "
            "or set VK_INSTANCE_LAYERS to nothing to test without it."
        )
        jax.devices()
        assert validation.layer_is_loaded(), "Pumice's Vulkan instance has no validation layer"


@pytest.fixture(params=["gpu", "cpu"])
def family(request, monkeypatch):
    """Runs a test once with each kernel family."""
    import jax

    monkeypatch.setenv("PUMICE_KERNELS", request.param)
    jax.clear_caches()
    yield request.param
    jax.clear_caches()


@pytest.fixture(scope="session")
def devices():
    """Eight virtual devices of the default platform, in a client of their own."""
    import jax
    from jax._src.xla_bridge import _backend_factories

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PUMICE_VIRTUAL_DEVICES", "8")
        return _backend_factories[jax.default_backend()].factory().devices()
