"""The scikit-learn estimators: check input, turn options into objects, call down."""
