import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist, pdist

from earbench.synth.sets import mmd
from earbench.synth.sets.embeddings import frechet_audio_distance, kernel_audio_distance


def lower_median(values):
    return np.sort(values, axis=None)[(values.size - 1) // 2]


def plain_mmd(x, y, bandwidth):
    xx, yy, xy = (np.exp(-cdist(a, b) / bandwidth) for a, b in ((x, x), (y, y), (x, y)))
    within = sum((k.sum() - len(k)) / (len(k) * (len(k) - 1)) for k in (xx, yy))
    return within - 2 * xy.mean()


def recordings(rng, count, shift=0.0, windows=(2, 9)):
    """Windows of one recording lie together, as real ones do."""
    sizes = rng.integers(*windows, size=count)
    return [shift + rng.normal(size=3) + 0.5 * rng.normal(size=(size, 3)) for size in sizes]


@given(
    st.integers(2, 300),
    st.sampled_from([2, 5, 10**6]),
    st.sampled_from([40, 10**6]),
    st.integers(0, 9),
)
def test_the_median_is_exact_whatever_the_ties_and_the_memory(count, kinds, most, seed):
    points = np.random.default_rng(seed).integers(kinds, size=(count, 2)) / kinds
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mmd, "_MOST_COLLECTED", most)
        found = [mmd.median_distance(points, with_diagonal=x) for x in (True, False)]
    assert found == pytest.approx(
        [lower_median(cdist(points, points)), lower_median(pdist(points))]
    )


@pytest.mark.parametrize("paired", [False, True])
def test_mmd_and_its_jackknife_agree_with_whole_matrices(paired):
    rng = np.random.default_rng(0)
    x, y = recordings(rng, 5, windows=(60, 160)), recordings(rng, 5, 1.0, windows=(60, 160))
    both = np.concatenate(x + y)
    bandwidth = lower_median(cdist(both, both))

    def without(i, j):
        kept = (np.concatenate([v for k, v in enumerate(s) if k != o]) for s, o in ((x, i), (y, j)))
        return plain_mmd(*kept, bandwidth)

    left_out = [[without(i, i) for i in range(5)]]
    if not paired:
        left_out = [[without(i, None) for i in range(5)], [without(None, j) for j in range(5)]]
    found = mmd.timbre_mmd(x, y, paired=paired)
    assert found.value == pytest.approx(without(None, None))
    assert found.interval == pytest.approx(mmd.jackknife(found.value, np.array(left_out)).interval)
    assert found.each == pytest.approx([plain_mmd(np.concatenate(x), one, bandwidth) for one in y])


def test_the_interval_holds_the_mean_of_repeated_experiments():
    rng = np.random.default_rng(1)
    found = [mmd.timbre_mmd(recordings(rng, 10), recordings(rng, 10, 1.0)) for _ in range(200)]
    mean = np.mean([one.value for one in found])
    assert 0.9 <= np.mean([one.interval[0] <= mean <= one.interval[1] for one in found]) < 1


def test_undefined_sets():
    some = np.random.default_rng(0).normal(size=(5, 3))
    assert mmd.timbre_mmd([some[:1]], [some]).value is None
    assert mmd.timbre_mmd([np.full((30, 3), 7.1)], [np.full((30, 3), 7.1), some]).value is None
    assert mmd.timbre_mmd([some], [some + 1]).interval is None


def test_fad_and_kad_agree_with_fadtk_and_kadtk():
    rng = np.random.RandomState(0)
    x = rng.normal(size=(300, 16))
    y = 0.3 + 1.4 * rng.normal(size=(200, 16)) @ (np.eye(16) + 0.1 * np.tri(16))
    x, y = np.split(x, 30), np.split(y, 4)
    # From fadtk 1.1.0, and from kadtk 1.1.0 given the references' bandwidth and left to itself.
    fad = frechet_audio_distance(x, y)
    assert fad.value == pytest.approx(8.723963394951987, rel=1e-9)
    assert 0 < fad.interval[0] < fad.value < fad.interval[1]
    assert kernel_audio_distance(x, y, bandwidth_of=x).value == pytest.approx(7.68774, abs=1e-4)
    assert kernel_audio_distance(x, y, bandwidth_of=y).value == pytest.approx(3.06909, abs=1e-4)


def test_fad_leaves_recordings_out_exactly():
    def plain(x, y):
        x, y = np.concatenate(x), np.concatenate(y)
        a, b = np.cov(x.T), np.cov(y.T)
        return ((x.mean(0) - y.mean(0)) ** 2).sum() + np.trace(a + b - 2 * sqrtm(a @ b).real)

    rng = np.random.default_rng(2)
    x, y = recordings(rng, 6), recordings(rng, 6, 5.0)
    left_out = [[plain(x[:i] + x[i + 1 :], y) for i in range(6)]]
    left_out.append([plain(x, y[:i] + y[i + 1 :]) for i in range(6)])
    wanted = mmd.jackknife(plain(x, y), np.array(left_out))
    assert frechet_audio_distance(x, y).interval == pytest.approx(wanted.interval)


def test_fad_of_fewer_embeddings_than_dimensions():
    x = np.random.default_rng(0).normal(size=(5, 64))
    assert frechet_audio_distance([x], [x]).value == pytest.approx(0, abs=1e-6)
    assert frechet_audio_distance([x], [x + 0.5]).value == pytest.approx(16, abs=1e-6)
