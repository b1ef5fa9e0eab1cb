from phasescope.core.criterion import Criterion


def test_each_choice_comes_from_the_first_source_that_makes_it():
    users = Criterion.by("user", similarity="dot", metric=None)
    models = Criterion.by("model", similarity="cosine", pooling="cls")
    criterion = users.over(models).over(Criterion.by("default", metric="mrr", pooling="mean"))
    assert (criterion.metric, criterion.similarity, criterion.pooling) == ("mrr", "dot", "cls")
    assert criterion.chosen_by == {"metric": "default", "similarity": "user", "pooling": "model"}


def test_a_direction_is_not_lent_to_another_metric():
    trainers = Criterion.by("trainer", metric="eval_loss", better="lower")
    assert Criterion.by("user", metric="eval_f1").over(trainers).better is None
    assert Criterion.by("user", metric="eval_loss").over(trainers).better == "lower"
