from crowdfit import Annotations, MajorityVote


def test_shares_ties_and_items_without_votes():
    table = [["a", "b", "b", "b"], ["b", "a", None, None], [None] * 4, ["a", None, None, None]]
    model = MajorityVote().fit(Annotations.from_wide(table, classes=["a", "b", "c"]))
    assert model.labels_.tolist() == ["b", "a", None, "a"]
    assert model.ties_.tolist() == [False, True, False, False]
    assert model.proba_[:2].tolist() == [[0.25, 0.75, 0], [0.5, 0.5, 0]]
