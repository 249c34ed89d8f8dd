import pytest
from hypothesis import given
from hypothesis import strategies as st

from psrmoe import InputError
from psrmoe.data.folds import bearing_folds
from psrmoe.studies.plans import make_plans


def manifest(folder, classes):
    rows = (f'x.npy,{label},"{bearing}"' for label, own in classes.items() for bearing in own)
    (path := folder / "m.csv").write_text("\n".join(["path,label,bearing", *rows]))
    return path


@given(
    st.dictionaries(
        st.sampled_from("abc"), st.sets(st.sampled_from("PQRST"), min_size=2), min_size=1
    )
)
def test_every_bearing_is_held_out_and_every_class_keeps_one(tmp_path_factory, classes):
    folds = bearing_folds(manifest(tmp_path_factory.mktemp("folds"), classes))
    held = [set(fold["data.test_bearings"]) for fold in folds]
    assert set().union(*held) == set().union(*classes.values())
    assert all(own - fold for own in classes.values() for fold in held)


def test_the_sweep_gets_a_manifests_own_folds(tmp_path):
    path = manifest(tmp_path, {"healthy": ["N"], "inner": ["07", "a, b", "c"], "outer": "PQ"})
    (plan,) = make_plans(["held_out_bearing:own"], {"data.manifest": str(path)}, [0], ["spectrum"])
    settings = [run.config.data for run in plan.runs]
    assert [s.test_bearings for s in settings] == [("07", "P"), ("Q", "a, b"), ("P", "c")]
    assert {s.split_in_time for s in settings} == {("healthy",)}


@pytest.mark.parametrize(
    ("classes", "cause"), [({"a": "P", "b": "Q"}, "two bearings"), ({"a": [""]}, "row 2")]
)
def test_a_manifest_without_such_bearings_is_refused(tmp_path, classes, cause):
    with pytest.raises(InputError, match=cause):
        bearing_folds(manifest(tmp_path, classes))
