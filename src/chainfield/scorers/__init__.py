"""sklearn-crfsuite's scorers, for the `scoring` of `cross_val_score` and `GridSearchCV`."""

from sklearn.metrics import make_scorer

from chainfield.metrics.flat import flat_accuracy_score, sequence_accuracy_score

flat_accuracy = make_scorer(flat_accuracy_score)
sequence_accuracy = make_scorer(sequence_accuracy_score)
