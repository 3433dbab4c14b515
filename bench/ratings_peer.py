"""Rates a CSV of battles with pandas and choix, in the fastest way they offer: python -m bench.ratings_peer FILE."""

import json
import math
import sys

import choix
import numpy as np
import pandas as pd


def main(path: str) -> None:
    table = pd.read_csv(path, usecols=["model_a", "model_b", "winner"], dtype="category")
    names = table.model_a.cat.categories.union(table.model_b.cat.categories)
    a, b = (table[side].cat.set_categories(names).cat.codes.to_numpy(np.int64) for side in ["model_a", "model_b"])
    scores = np.array([{"model_a": 1, "model_b": 0}.get(winner, 0.5) for winner in table.winner.cat.categories])
    score, size = scores[table.winner.cat.codes], len(names)
    wins = np.bincount(a * size + b, score, size * size) + np.bincount(b * size + a, 1 - score, size * size)
    strengths = choix.ilsr_pairwise_dense(wins.reshape(size, size))
    ratings = 1000 + 400 / math.log(10) * strengths
    json.dump({"models": [{"name": name, "rating": r} for name, r in zip(names, ratings, strict=True)]}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
