import numpy as np

from kdeclf.columns.grams import FEW_TEXTS, Grams
from kdeclf.tables.cells import TextColumn


def test_a_text_has_the_same_vector_alone_and_among_many():
    rng = np.random.default_rng(0)
    words = ["printer", "jam", "c++", "?", "naïve", "東京都", "refund", "x"]
    texts = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(3 * FEW_TEXTS)]
    grams, _ = Grams.of([TextColumn.of(texts)])
    grams = grams.with_vectors(rng.normal(size=(len(grams.grams), 8)).astype(np.float32))
    new = [*texts, "", "zzzz", "printr jam zzzz"]
    vectors, known = grams.encode(TextColumn.of(new))
    for row, text in enumerate(new):
        vector, share = grams.encode(TextColumn.of([text]))
        np.testing.assert_allclose(vector[0], vectors[row], atol=1e-6)
        assert share[0] == known[row]
