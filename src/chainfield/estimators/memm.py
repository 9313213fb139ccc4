"""The MEMM as a scikit-learn estimator."""

from chainfield.estimators.crf import CRF
from chainfield.linear.memm_likelihood import locally_normalised, memm_loss


class MEMM(CRF):
    """A maximum-entropy Markov model: the CRF's features, parameters and methods, normalised at each token."""

    _loss = staticmethod(memm_loss)
    _adjust_emissions = staticmethod(locally_normalised)


MEMM.__module__ = "chainfield"  # the name that pickles hold
