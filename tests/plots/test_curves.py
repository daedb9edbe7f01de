import matplotlib
import numpy as np
import pytest

from riskbound import plots
from riskbound.plots._export import picture
from riskbound.plots._style import literal, new_axes

ROWS = [10, 20]
SPLITS = np.arange(22.0).reshape(11, 2)


def test_a_curve_is_the_mean_with_a_band_for_the_middle_splits():
    ax = plots.learning_curve(ROWS, SPLITS / 2, SPLITS, label="SVM", ax=new_axes())
    drawn = {line.get_label(): line.get_ydata().tolist() for line in ax.lines}
    assert drawn == {"SVM, test": [10, 11], "SVM, training": [5, 5.5]}
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {2, 3, 18, 19}


def test_each_model_gets_its_own_colour():
    ax = new_axes()
    for _ in range(2):
        plots.boosting_curve([0.2, 0.1], [0.3, 0.2], ax=ax)
    first, first_training, second, _ = (line.get_color() for line in ax.lines)
    assert first == first_training != second
    assert ax.lines[0].get_xdata().tolist() == [1, 2]
    assert not ax.collections


def test_norms_that_are_all_zero_keep_a_linear_scale():
    assert plots.norm_curve(ROWS, [1, 2], ax=new_axes()).get_yscale() == "log"
    assert plots.norm_curve(ROWS, [0, 0], ax=new_axes()).get_yscale() == "linear"


@pytest.mark.parametrize("loss", ["hinge", "exponential"])
def test_a_surrogate_lies_above_the_zero_one_loss_and_meets_it_at_zero(loss):
    margins, values = plots.surrogate_loss(loss, ax=new_axes()).lines[0].get_data()
    assert np.all(values >= (margins <= 0))
    assert np.interp(0, margins, values) == pytest.approx(1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["$x$", r"$\nonsense{$", "_private", "50% <b>", "価格", "a\x00b"])
def test_users_text_is_drawn_as_it_stands(text):
    ax = plots.learning_curve(ROWS, [0, 0], [1, 1], label=text, metric=text, ax=new_axes())
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        svg = picture(ax, "svg").decode()
    shown = text.replace("\x00", " ").replace("<b>", "&lt;b&gt;")
    assert f"{shown}, test</text>" in svg
    assert f"{shown}</text>" in svg


def test_long_text_is_shortened():
    assert literal("x" * 100, most=10) == "xxxxxxx..."


def test_drawing_leaves_matplotlibs_settings_and_figures_alone():
    from matplotlib import pyplot

    # Opening a figure settles the backend, which is itself a setting.
    pyplot.close(pyplot.figure())
    settings, figures = dict(matplotlib.rcParams), pyplot.get_fignums()
    assert picture(plots.surrogate_loss(ax=new_axes())).startswith(b"\x89PNG")
    assert pyplot.get_fignums() == figures
    ax = plots.surrogate_loss()
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)
    assert dict(matplotlib.rcParams) == settings


def test_refusals():
    with pytest.raises(ValueError, match=r"test must have a value for each of the 2 points"):
        plots.learning_curve(ROWS, [0, 0], [1, 1, 1], ax=new_axes())
    with pytest.raises(ValueError, match="loss must be one of"):
        plots.surrogate_loss("square", ax=new_axes())
