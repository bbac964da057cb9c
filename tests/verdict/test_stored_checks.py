from bench_action.verdict.model import Check


def test_a_skipped_expression_survives_storage_which_leaves_nulls_out():
    skipped = Check(expr="a < base.a", passed=None, note="there is no base")
    assert Check.model_validate_json(skipped.model_dump_json(exclude_none=True)) == skipped
