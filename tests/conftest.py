import gc


def pytest_collection_finish():
    """Or the search for garbage would go through every module and test, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)
