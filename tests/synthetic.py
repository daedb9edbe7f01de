"""Small generated tables with known structure."""

import numpy as np
import polars as pl


def clinic(rows=240, seed=0):
    """Two classes that depend on two numbers and a site; ages are sometimes missing."""
    rng = np.random.default_rng(seed)
    age, dose = rng.normal(55, 12, rows).round(1), rng.gamma(3, 2, rows).round(2)
    site = rng.choice(["NA", "EU", "AS"], rows)
    odds = 0.15 * (age - 55) - 0.5 * (dose - 6) + 1.5 * (site == "NA") - 0.5
    return pl.DataFrame(
        {
            "age": pl.Series(np.where(rng.random(rows) < 0.05, np.nan, age), nan_to_null=True),
            "dose": dose,
            "site": site,
            "outcome": np.where(odds + rng.logistic(size=rows) > 0, "sick", "well"),
        }
    )


def houses(rows=240, seed=0):
    """A price that is linear in the area, the year and a garden."""
    rng = np.random.default_rng(seed)
    area, year = rng.uniform(40, 200, rows), rng.integers(1950, 2020, rows)
    garden = rng.choice(["yes", "no"], rows)
    price = 1000 * area + 2000 * (year - 1950) + 30_000 * (garden == "yes")
    noise = rng.normal(0, 5000, rows)
    return pl.DataFrame({"area": area, "year": year, "garden": garden, "price": price + noise})


def rings(rows=300, seed=0):
    """Three concentric classes, which no linear model separates."""
    rng = np.random.default_rng(seed)
    ring, angle = rng.integers(3, size=rows), rng.uniform(0, 2 * np.pi, rows)
    radius = 1 + ring + rng.normal(0, 0.15, rows)
    names = np.array(["inner", "middle", "outer"])[ring]
    return pl.DataFrame({"u": radius * np.cos(angle), "v": radius * np.sin(angle), "ring": names})


def visits(subjects=60, each=5, seed=0, column="patient"):
    """Repeated visits. The label belongs to the subject, and no feature predicts a new one's."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), each)
    X = rng.normal(size=(subjects, 6))[subject] + 0.1 * rng.normal(size=(len(subject), 6))
    label = rng.permutation(np.arange(subjects) % 2)[subject]
    features = pl.DataFrame(X, schema=[f"x{j}" for j in range(6)])
    return features.with_columns(pl.Series(column, 1000 + subject), pl.Series("label", label))


def mixed(rows=500, seed=0, classes=0):
    """A smooth part that suits a kernel, and steps by category and by absence that suit trees."""
    rng = np.random.default_rng(seed)
    u, v, w = rng.normal(size=(3, rows))
    shop, absent = rng.integers(12, size=rows), rng.random(rows) < 0.15
    y = np.sin(u + v) + 0.5 * u * v + (shop % 3 == 0) * (w > 0) * 2 - 1.5 * absent
    y += 0.2 * rng.normal(size=rows)
    return pl.DataFrame(
        {
            "u": u,
            "v": v,
            "w": np.where(absent, np.nan, w),
            "shop": [f"shop {number}" for number in shop],
            "y": np.digitize(y, [0, 1][: classes - 1]) if classes else y,
        }
    )
