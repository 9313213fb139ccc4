"""The scikit-learn classes: CRF, MEMM and HMM."""
