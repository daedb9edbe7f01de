"""Screening: a threshold that is certified to find 90% of tumours, and a reason for each flag."""

from sklearn.datasets import load_breast_cancer

import riskbound

data = load_breast_cancer()
table = dict(zip(data.feature_names, data.data.T, strict=True))
diagnosis = data.target_names[data.target]

model = riskbound.fit(table, diagnosis, model="logistic", positive="malignant", recall=0.9)
print(model)

patient = {name: values[0] for name, values in table.items()}
effects = model.explain(patient).row(0, named=True)
print(f"A typical patient's probability is {effects.pop('baseline'):.0%}. For the first one:")
for name in sorted(effects, key=lambda name: -abs(effects[name]))[:3]:
    print(f"  {name} of {patient[name]:g} adds {100 * effects[name]:+.0f} points")
