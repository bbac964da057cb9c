import itertools

import numpy as np
import pytest

from bench_action.errors import UserError
from bench_action.recipes.arrays import laid_out, varied
from bench_action.recipes.recipe import CHOICES, NAMES, NOT_FINITE, OUTSIDE, Recipe
from bench_action.recipes.scalars import other_scalars
from bench_action.recipes.search import Budget, draw, shrink
from bench_action.recipes.sizes import resized

NUMBERED = {"value": "value@0.5", "length": "length@100"}
ALONE = [Recipe.parse(NUMBERED.get(name, name)) | Recipe(7) for name in NAMES]
OF_ARRAYS = [recipe for recipe in ALONE if recipe.values or recipe.structure]


def drawn(seed, passed=lambda _: True, **options):
    choices = [*ALONE, Recipe(scalars=(("alpha", "-0.5"),))]
    return list(draw(choices, passed, seed, Budget(50, 1e9), inputs=3, **options))


def test_every_recipe_is_read_back_as_it_is_printed():
    for recipe in (Recipe(), Recipe(0), *drawn(1), *drawn(2)):
        assert Recipe.parse(str(recipe)) == recipe


def test_replays_of_earlier_releases_are_read():
    assert Recipe.parse("large:1234:small") == Recipe(1234, "large", sizes="halved")
    assert Recipe.parse("timed:12") == Recipe()
    assert Recipe.parse("seed:5") == Recipe(5)
    assert Recipe.parse("stretched:5").sizes == "ragged"
    assert Recipe.parse("oclgrind-aligned:5") == Recipe(5, sizes="halved", tool="oclgrind")


@pytest.mark.parametrize("text", ["", "sined:1", "signed:x", "length", "value", "nan@2", "far@-1"])
def test_a_misspelled_recipe_is_refused(text):
    with pytest.raises(UserError, match="write it as the report gives it"):
        Recipe.parse(text)


def test_draws_follow_from_the_seed_and_leave_out_what_failed_alone():
    assert drawn(3) == drawn(3) != drawn(4)
    combined = drawn(3, lambda recipe: recipe.sizes != "empty")[len(ALONE) + 1 :]
    assert 30 < len(combined) <= 50
    assert all(recipe.sizes != "empty" for recipe in combined)
    assert len(drawn(3, wants_more=lambda: True)) > len(ALONE) + 150


def test_a_failure_shrinks_to_the_choices_that_it_needs():
    def fails(recipe):
        (length,) = resized([4096], [(4096,)], recipe)
        return recipe.values == "negative" and length % 2 == 1

    found = shrink(Recipe.parse("negative,sparse,ragged,strided,alpha=2,input@2:9"), fails)
    assert found.checks == ["negative", "ragged"]
    assert resized([4096], [(4096,)], found)[0] <= 8


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint8", "int32", "int64"])
def test_a_varied_array_keeps_its_shape_its_dtype_and_a_stated_range(dtype):
    for shape, recipe in itertools.product([(1,), (7,), (5, 9), (0, 3), ()], OF_ARRAYS):
        given = np.asarray(np.random.default_rng(0).uniform(2, 50, shape)).astype(dtype)
        kept = given.copy()
        free, stated = varied(given, recipe), varied(given, recipe, 1, (2, 50), is_stated=True)
        assert (free.shape, free.dtype) == (stated.shape, stated.dtype) == (shape, dtype)
        assert (given == kept).all()
        if recipe.structure not in (*NOT_FINITE, "masked-row") and recipe.values not in OUTSIDE:
            assert ((stated >= 2) & (stated <= 50)).all(), recipe
            assert np.isfinite(free).all(), recipe


@pytest.mark.parametrize("layout", CHOICES["layout"])
def test_a_layout_keeps_the_values(layout):
    given = np.arange(24.0).reshape(2, 3, 4, 1)
    view = laid_out(given, layout)
    assert (view == given).all()
    assert view.ctypes.data % 16 if layout == "unaligned" else view.strides != given.strides


def test_tensors_are_varied_like_arrays():
    torch = pytest.importorskip("torch")
    given = torch.rand(4, 6, dtype=torch.bfloat16, requires_grad=True)
    for recipe in OF_ARRAYS:
        assert (new := varied(given, recipe)).dtype == given.dtype and new.requires_grad
    assert (varied(given, Recipe(1, "negative")) < 0).all()
    for layout in CHOICES["layout"]:
        assert torch.equal(view := laid_out(given, layout), given) and view.is_leaf


def test_sizes_differ_from_each_other_and_keep_short_axes():
    for seed, kind in itertools.product(range(20), ("halved", "ragged", "even", "thirds", "tiny")):
        lengths = resized([1024, 3, 1024], [(1024, 3, 1024)], Recipe(seed, sizes=kind))
        assert lengths[1] == 3 and lengths[0] != lengths[2] and max(lengths) < 1024


def test_neutral_scalars_get_other_values():
    assert "0.7" in other_scalars("temperature", 1.0)
    assert other_scalars("causal", False) == ["True"]
    assert other_scalars("axis", 1) == ["0", "-1"]
    assert "u8" in other_scalars("dtype", "f32")
    assert other_scalars("mode", "fast") == []
