"""The scikit-learn faces: check input, turn options into objects, call down."""
