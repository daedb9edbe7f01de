"""Fitting is not learning: the hinge loss on breast-cancer data, with a penalty and without."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from riskbound import HingeERMClassifier, LinearSVC, PathSearchCV

X, X_test, y, y_test = train_test_split(
    *load_breast_cancer(return_X_y=True), train_size=100, random_state=0
)
scaler = StandardScaler().fit(X)
X, X_test = scaler.transform(X), scaler.transform(X_test)

models = {
    "no penalty": HingeERMClassifier().fit(X, y),
    "tuned SVM": PathSearchCV(LinearSVC(loss="hinge")).fit(X, y).best_estimator_,
}
for name, model in models.items():
    print(
        f"{name:>10}: training error {1 - model.score(X, y):.1%}, "
        f"test error {1 - model.score(X_test, y_test):.1%}, |w| {np.linalg.norm(model.coef_):.2f}"
    )
