"""From a table to certified prediction intervals: the progress of diabetes after one year."""

from sklearn.datasets import load_diabetes

import riskbound

X, y = load_diabetes(return_X_y=True, scaled=False)
model = riskbound.fit(X[3:], y[3:], model="ridge", coverage=0.8)
print(model)

for (low, high), truth in zip(model.predict_interval(X[:3]), y[:3], strict=True):
    print(f"A new patient: between {low:.0f} and {high:.0f}; the truth is {truth:.0f}.")
