"""Features that come ready with the input, as in CRFsuite's data files."""

from collections.abc import Iterator, Sequence

from chainfield.document import Document
from chainfield.features.dicts import NamedFeatures
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.sources import FeatureSource, NamedValues


class AttributeSource(FeatureSource):
    """Reads `Document.attributes`."""

    stored_as = "attributes.v1"

    @property
    def columns(self) -> list[str]:
        return []

    def features(self, documents: Sequence[Document], number: Numbering) -> FeatureMatrix:
        parts = map(_named, documents)
        return FeatureMatrix.concatenate([part.numbered(number(part.fingerprints())) for part in parts])

    def named_features(self, document: Document, tokens: range) -> Iterator[NamedValues]:
        return _named(document).by_token(tokens)


def _named(document: Document) -> NamedFeatures:
    attributes = document.attributes
    assert attributes is not None
    return NamedFeatures(document.sentence_bounds, attributes.starts, attributes.names, attributes.values)
