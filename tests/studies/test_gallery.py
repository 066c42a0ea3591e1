import json

import pytest

import optimist as op
from optimist.studies.exhibits.exploration_parameters import compute_critical_rho
from optimist.studies.exhibits.runner import GalleryRunner


def test_a_small_gallery_supports_its_verdicts(tmp_path, monkeypatch):
    run_simulation = GalleryRunner.run_simulation

    def run_short_simulation(runner, means, policies, horizon, run_multiplier=1):
        # A longer horizon would compile the skip-ahead engine too.
        return run_simulation(runner, means, policies, min(horizon, 90_000), run_multiplier)

    monkeypatch.setattr(GalleryRunner, "run_simulation", run_short_simulation)
    gallery = op.gallery(runs=32)
    names_needing_full_size = {"logarithmic", "known-horizon", "polynomial"}
    unsupported_names = {name for name, exhibit in gallery.exhibits.items() if not exhibit.shown}
    assert unsupported_names <= names_needing_full_size
    page = gallery.report(tmp_path / "gallery.html").read_text()
    assert page.count("<figure>") == len(json.loads(gallery.to_json())["results"]) == 11


@pytest.mark.parametrize(
    ("means", "expected"), [((0.1, 0.05), 0.22), ((0.9, 0.8), 0.75), ((0.501, 0.5), 0.99)]
)
def test_critical_rho(means, expected):
    assert compute_critical_rho(*means) == pytest.approx(expected, abs=0.006)


def test_cli_writes_the_selected_exhibit(cli, tmp_path):
    cli("gallery", "--only", "three-machines")
    assert "come out as 10.876, 11.517, 10.517" in (tmp_path / "gallery.html").read_text()


def test_an_unknown_exhibit_is_rejected():
    with pytest.raises(op.OptimistError, match="Did you mean 'tuned'"):
        op.gallery("tune")
