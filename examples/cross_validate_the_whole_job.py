"""The whole job as a scikit-learn estimator: tuning and certifying happen inside each fold."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score

from riskbound import AutoClassifier

X, y = load_breast_cancer(return_X_y=True)
classifier = AutoClassifier(model="logistic")

print(f"Cross-validated AUC: {cross_val_score(classifier, X, y, scoring='roc_auc').mean():.3f}")
print(classifier.fit(X, y).certificate_)
