"""The three steps of every job.

    files ─ featurize ─▶ Dataset ─ fit, with labels ─▶ Model ─ predict ─▶ Predictions

Only `featurize` opens signals. `fit` and `predict` are arithmetic on arrays.
"""
