"""The procedure as scikit-learn estimators."""
