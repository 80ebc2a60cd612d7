import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client
from sklearn import neural_network
from sklearn.datasets import load_diabetes, load_iris, make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import tinygrad_edu as tg
from tinygrad_edu import delta, losses, nn
from tinygrad_edu.estimators import Classifier, Regressor

IRIS = load_iris(as_frame=True)
FLOWERS, SPECIES = IRIS.data, pd.Series(IRIS.target_names[IRIS.target])
QUICK = {"hidden_layer_sizes": (5,), "learning_rate_init": 0.05, "random_state": 0}


@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_scikit_learns_own_checks_all_run_and_pass(kind):
    # SciPy reads this at import, and the check of the array API is skipped without it.
    code = f"""import os; os.environ['SCIPY_ARRAY_API'] = '1'
from sklearn.utils.estimator_checks import check_estimator
from tinygrad_edu import estimators
for result in check_estimator(estimators.{kind.__name__}()): print(result['status'])"""
    found = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert len(found) > 45 and set(found) == {"passed"}


DATA = {
    "two classes": (scale(FLOWERS), SPECIES == "virginica"),
    "three classes": (scale(FLOWERS), SPECIES),
    "several labels": make_multilabel_classification(40, 4, n_classes=3, random_state=0),
    "one target": (scale(load_diabetes().data[:150]), load_diabetes().target[:150] / 100),
    "two targets": (scale(FLOWERS)[:, :2], FLOWERS.to_numpy()[:, 2:]),
}


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("name", DATA)
def test_from_the_same_weights_it_trains_as_scikit_learns_own(name, solver, monkeypatch):
    """Their Adam adds its epsilon in another place, so here both go without."""
    (X, y), start = DATA[name], []
    kinds = (Regressor, MLPRegressor) if "target" in name else (Classifier, MLPClassifier)
    options = {"hidden_layer_sizes": (4, 3), "activation": "logistic", "solver": solver}
    options |= {"alpha": 3.0, "learning_rate_init": 0.01, "max_iter": 9, "random_state": 0}
    ours, theirs = (kind(**options) for kind in kinds)

    def spying(model, *data, **more):
        more["optimizer"].eps = 1e-30
        start.extend(model.state_dict().values())
        return tg.fit(model, *data, **more)

    monkeypatch.setattr(tg.estimators, "fit", spying)
    ours.fit(X, y)
    theirs._init_coef = lambda *_: (start.pop(0).T.copy(), start.pop(0))
    theirs.set_params(epsilon=1e-30).fit(X, y)
    right = [array for w, b in zip(theirs.coefs_, theirs.intercepts_) for array in (w.T, b)]
    for mine, array in zip(ours.model_.state_dict().values(), right, strict=True):
        np.testing.assert_allclose(mine, array, atol=1e-10)
    method = "predict" if "target" in name else "predict_proba"
    found, right = (getattr(each, method)(X) for each in (ours, theirs))
    np.testing.assert_allclose(found, right, atol=1e-10, strict=True)


def search():
    pipeline = make_pipeline(StandardScaler(), Classifier(**QUICK, max_iter=60))
    grid = {"classifier__alpha": [0.01, 1e4], "classifier__activation": ["tanh", "relu"]}
    return GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", n_jobs=2, error_score="raise")


def test_a_search_gives_the_same_alone_on_joblib_and_on_dask():
    alone = search().set_params(n_jobs=1).fit(FLOWERS, SPECIES)
    assert alone.best_params_["classifier__alpha"] == 0.01
    assert (alone.predict(FLOWERS) == SPECIES).mean() > 0.95
    on_joblib = search().fit(FLOWERS, SPECIES)
    options = {"n_workers": 2, "threads_per_worker": 2, "dashboard_address": None}
    with Client(**options) as client, joblib.parallel_config("dask"):
        on_dask = search().fit(FLOWERS, SPECIES)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    for other in (on_joblib, on_dask):
        assert (other.cv_results_["mean_test_score"] == alone.cv_results_["mean_test_score"]).all()


def test_a_regressor_in_cross_validation():
    pipeline = make_pipeline(StandardScaler(), Regressor(**QUICK))
    X, y = load_diabetes(return_X_y=True)
    assert cross_val_score(pipeline, X, y / 100, cv=3).mean() > 0.35


def test_the_fitted_model_is_an_ordinary_one_that_knows_its_columns(tmp_path):
    classifier = Classifier(**QUICK, max_iter=20).fit(FLOWERS, SPECIES)
    classifier.model_.save(tmp_path / "iris.json")
    model = nn.load(tmp_path / "iris.json")
    assert (model.predict(FLOWERS.iloc[:, ::-1]) == classifier.predict_proba(FLOWERS)).all()
    assert delta.check(model, FLOWERS[:3], [0, 1, 2], loss=losses.negative_log_likelihood).ok
    assert len(classifier.loss_curve_) == classifier.n_iter_ == 20


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        *(("solver", "lbfgs"), ("alpha", -1), ("learning_rate_init", 0), ("max_iter", 0)),
        *(("batch_size", 0), ("activation", "swish"), ("hidden_layer_sizes", "many")),
    ],
)
def test_a_bad_setting_is_named_and_leaves_no_stale_model(name, bad):
    classifier = Classifier(**QUICK, max_iter=1).fit(FLOWERS, SPECIES)
    with pytest.raises((ValueError, TypeError), match=name):
        classifier.set_params(**{name: bad}).fit(FLOWERS, IRIS.target)
    with pytest.raises(NotFittedError):
        classifier.predict(FLOWERS)


def test_without_scikit_learn_it_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import tinygrad_edu as tg; tg.estimators"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install scikit-learn" in done.stderr


@pytest.mark.parametrize("ours", [Classifier, Regressor])
def test_the_docstrings_name_each_argument_of_scikit_learns_that_is_absent(ours):
    theirs = getattr(neural_network, f"MLP{ours.__name__}")()
    absent = theirs.get_params().keys() - ours().get_params().keys()
    assert absent and all(f"`{name}`" in Classifier.__doc__ + ours.__doc__ for name in absent)
