"""The CRF on features that users name: what the estimator and `chainfield.crfsuite` share, without scikit-learn."""
