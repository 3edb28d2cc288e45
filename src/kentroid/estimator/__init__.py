"""The estimators and functions that stand in for scikit-learn's. No other package imports scikit-learn."""
