"""The shipped plans agree with HiGHS, and their named answers do not depend on a table's order or format."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from shipped import PROBLEMS, solve

TABLES = {
    "transport": ["Plants", "Markets", "Lanes"],
    "diet": ["Foods", "Nutrients", "Contents"],
    "production": ["Products", "Weeks", "Orders"],
}
RESULTS = {
    "transport": ["ship", "plan", "price", "rent"],
    "diet": ["servings", "nutrition"],
    "production": ["make", "stock", "plan", "price_of_an_hour"],
}


def frame(name):
    return pd.read_csv(PROBLEMS / "data" / f"{name.lower()}.csv", dtype={"sku": str})


def incidence(keys, column):
    return (np.asarray(keys)[:, None] == np.asarray(column)).astype(float)


def test_transport():
    plants, markets, lanes = map(frame, TABLES["transport"])
    A = np.vstack([incidence(plants.plant, lanes.plant), -incidence(markets.market, lanes.market)])
    lp = linprog(lanes.cost, A, np.r_[plants.supply, -markets.demand], bounds=[(0, most) for most in lanes.capacity])
    solution = solve("transport")
    assert solution["ship"] == pytest.approx(lp.x, abs=1e-6)
    assert solution.to_pandas("price").to_dict() == pytest.approx(
        dict(zip(markets.market, -lp.ineqlin.marginals[3:], strict=True))
    )


def test_diet():
    foods, nutrients, contents = map(frame, TABLES["diet"])
    A = contents.pivot(index="nutrient", columns="food", values="amount").fillna(0).loc[nutrients.nutrient, foods.food]
    lp = linprog(foods.cost, -A, -nutrients.least, bounds=[(0, most) for most in foods.most])
    solution = solve("diet")
    assert solution["servings"] == pytest.approx(lp.x, abs=1e-6)
    assert solution.to_pandas("nutrition")["price"].to_numpy() == pytest.approx(-lp.ineqlin.marginals, abs=1e-7)


def test_production():
    products, weeks, orders = map(frame, TABLES["production"])
    D = orders.merge(products, on="sku")
    to_date = incidence(D.sku, D.sku) * (D.week.to_numpy()[:, None] >= D.week.to_numpy())
    hours = incidence(weeks.week, D.week) * D.hours.to_numpy()
    short = to_date @ D.demand - D.opening
    lp = linprog(D.cost + D.holding @ to_date, np.vstack([-to_date, hours]), np.r_[-short, weeks.hours])
    solution = solve("production")
    assert solution.objective == pytest.approx(lp.fun - D.holding @ short)
    assert solution["make"] == pytest.approx(lp.x, abs=1e-5)
    assert solution.labels("plan") == [["0100", "100", "A7"], ["1", "2", "3", "4"]]


def saved(table, path, kind):
    if kind == "frame":
        return table
    path = path.with_suffix(f".{kind}")
    {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[kind](path, index=False)
    return path


def named_answers(plan, data=None):
    solution, answers = solve(plan, data), {}
    for name in RESULTS[plan]:
        labels, values = solution.labels(name), solution[name]
        for place in np.ndindex(values.shape):
            answers[name, *(axis[at] for axis, at in zip(labels, place, strict=True))] = values[place]
    return answers


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "frame"])
@pytest.mark.parametrize("plan", TABLES)
def test_the_named_answer_survives_any_order_and_format(plan, kind, seed, tmp_path):
    rng = np.random.default_rng(seed)
    data = {name: saved(frame(name).sample(frac=1, random_state=rng), tmp_path / name, kind) for name in TABLES[plan]}
    assert named_answers(plan, data) == pytest.approx(named_answers(plan), abs=1e-5)
