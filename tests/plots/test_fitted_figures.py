import numpy as np
import pytest

from riskbound import plots
from riskbound.plots._style import new_axes

# The widest margin is 1, on either side of the line x1 = 1.
X = np.array([[0, 0], [0, 1], [-1, 3], [2, 0], [2, 1], [4, -1]])
SIGNS = np.array([-1, -1, -1, 1, 1, 1])
LABELS = np.where(SIGNS > 0, "yes", "no")


def test_ridge_lines_have_the_closed_form_slopes():
    x, y = np.array([1.0, 2, 3, 4]), np.array([1.0, 2, 3, 20])
    lines = plots.ridge_lines(x, y, [0, 5], ax=new_axes()).lines
    slopes = [np.diff(line.get_ydata())[0] / 3 for line in lines]
    assert slopes == pytest.approx([29 / 5, 29 / 10])


def test_every_rival_separates_with_a_thinner_margin():
    margins = []
    for line in plots.rival_separators(X, LABELS, ax=new_axes()).lines:
        start, end = line.get_xydata()
        along = (end - start) / np.linalg.norm(end - start)
        margins.append(np.min(SIGNS * ((X - start) @ [along[1], -along[0]])))
    assert margins[0] == pytest.approx(1, abs=1e-3)
    assert all(0 < margin < 0.2 for margin in margins[1:])


def test_the_smallest_ball_just_touches_the_weights_that_fit():
    region, *_, smallest = plots.shrinking_ball(X, LABELS, ax=new_axes()).patches
    scores = X @ region.get_xy().T
    assert np.all(scores[SIGNS > 0].min(axis=0) - scores[SIGNS < 0].max(axis=0) >= 2 - 1e-9)
    assert smallest.radius == pytest.approx(1, abs=1e-3)
    assert np.linalg.norm(region.get_xy(), axis=1).min() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("figure", [plots.rival_separators, plots.shrinking_ball])
def test_only_two_separable_classes_in_the_plane_are_drawn(figure):
    with pytest.raises(ValueError, match="two features and two classes"):
        figure(np.eye(3), [0, 1, 1], ax=new_axes())
    with pytest.raises(ValueError, match="separa"):
        figure([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1], ax=new_axes())
