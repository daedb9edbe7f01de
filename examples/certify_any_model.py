"""Put a guarantee on a model that riskbound did not fit: nearest neighbours on digits."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from riskbound import bounds, certify

# The split comes first and is not stratified; the held-out rows are read once, at the end.
X, X_held_out, y, y_held_out = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = KNeighborsClassifier().fit(X, y)

certificate = certify(model, X_held_out, y_held_out)
print(f"Held-out error: {certificate.observed:.1%} of {certificate.rows} rows.")
print(certificate)

rows = bounds.rows_needed(bound=0.025, error=0.02)
print(f"At an observed error of 2%, proving 2.5% would take {rows:,} held-out rows.")
