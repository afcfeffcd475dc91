import gc


def pytest_collection_finish():
    """Or the search for garbage would go through every module and test, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_collection_modifyitems(items):
    """The slow ones first, so that no worker is left with one at the end."""

    def pace(test):
        needs_sandbox = "cluster" in test.fixturenames and not test.get_closest_marker("simulated")
        return "fleet" not in test.fixturenames, not needs_sandbox

    items.sort(key=pace)
