import pandas as pd
import pytest

from sdcportal.cli.main import main
from sdcportal.samples.simulated_tracts import FEATURES, simulated_tracts


@pytest.fixture
def tracts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated_tracts(150).to_csv("in.csv", index=False)
    columns = ["--id", "tract", "--population", "population", "--features", ", ".join(FEATURES)]
    return lambda *more: main(["tracts", "in.csv", *columns, "--out", "out.csv", *more])


def test_it_writes_each_tracts_cluster_and_features(tracts, capsys):
    assert tracts("--people-above", "50000", "--min-tracts", "14") == 0
    table, out = (pd.read_csv(name, dtype={"tract": str}) for name in ("in.csv", "out.csv"))
    assert list(out) == ["tract", "cluster", *FEATURES, "deprivation_index"]
    assert out["tract"].equals(table["tract"])
    sizes = table.groupby(out["cluster"])["population"]
    assert sizes.sum().min() > 50_000
    assert sizes.size().min() >= 14
    assert f"at least {sizes.sum().min():,} people" in capsys.readouterr().out


def test_a_saved_partition_binds_a_later_release(tracts):
    assert tracts("--save-partition", "first.json") == 0
    first = pd.read_csv("out.csv")["cluster"]
    assert tracts("--published", "first.json", "--people-above", "45000") == 0
    later = pd.read_csv("out.csv")["cluster"]
    assert later.groupby(first).nunique().max() == 1
    assert later.nunique() < first.nunique()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--out", "in.csv"), "would be overwritten"),
        (("--min-tracts", "0"), "at least 1"),
        (("--published", "in.csv"), "partition cannot be read"),
        (("--within", "zip"), 'Did you mean "zip3"'),
        (("--features", ","), "features"),
    ],
)
def test_bad_input_exits_with_a_message(tracts, capsys, arguments, message):
    assert tracts(*arguments) == 2
    assert message in capsys.readouterr().err
