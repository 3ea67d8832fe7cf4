import pytest

from benchmarks.catalogue import catalogue, write_catalogue

QUICK = ["--profile", "fast", "--task", "map", "--set", "walks.per_node=2"]


@pytest.fixture(scope="session")
def _shop(built, tmp_path_factory):
    place = type(built).create(tmp_path_factory.mktemp("shop"))
    write_catalogue(place.root / "shop.csv", catalogue())
    place.run("add", "shop", place.root / "shop.csv", *QUICK, "--set", "holdout.share=0.3")
    place.run("build")
    return place


@pytest.fixture
def shop(_shop, tmp_path):
    """The KB `shop`, built for `map`: large enough for the gate to tell a worse build."""
    return _shop.copy(tmp_path / "the shop's [1]")


@pytest.fixture
def restock(shop):
    """Replace the source of `shop` by these rows, and build."""

    def restock(rows, *options):
        write_catalogue(shop.root / "shop.csv", rows)
        return shop.run("build", *options)

    return restock
