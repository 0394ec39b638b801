"""What `make test` leaves to `make test-all`, which runs everything.

Nearly all of the suite's time is compiling. So a sweep keeps a few cases, of the types and operators whose kernels
other tests need anyway, and most of its emulator cases, which compile nothing. A test can carry the mark itself.
"""

from fnmatch import fnmatchcase

NONE = ()
EMULATED = ("*emulator*",)
ON_CPU = ("*cpu*",)
COMMON_TYPES = (*EMULATED, "*-float32*", "*-int64*")
HOPPER = ("*-(9, 0)",)

# For each test, patterns for the ids of the cases that stay in `make test`.
KEPT = {
    "algorithms/test_batches.py": {"test_a_row_ignores_its_batch": ("cpu-*-cumsum", "cpu-*-sum")},
    "algorithms/test_monotone.py": {"test_other_types": EMULATED, "test_across_dask_chunks": NONE},
    "algorithms/test_same_bits.py": {"test_every_load_path": ON_CPU, "test_twenty_million_ones": EMULATED},
    "algorithms/test_ways.py": {
        "test_tables_serve_every_statistic": EMULATED,
        "test_held_groups_of_many_single_values_go_by_tables_too": EMULATED,
        "test_partitions_serve_more_groups_than_a_table": ("*-skewed",),
        "test_a_fill_changes_only_the_empty_groups": ON_CPU,
        "test_a_few_plans_serve_a_cpu_when_items_features_and_groups_all_change": NONE,
        "test_every_way_reports_the_first_bad_id_and_then_forgets_it": ON_CPU,
    },
    "backends/test_cache.py": {"test_eight_processes_fill_one_cache_and_survive_its_damage": NONE},
    "backends/test_processes.py": {
        "test_a_fork_while_another_thread_compiles": ("numba.core.types",),
        "test_an_interrupt_while_the_first_call_imports": ("numba.core.types",),
        "test_new_operators_do_not_pile_up": NONE,
        "test_a_mishap_while_workers_compile": NONE,
        "test_workers_share_the_compiling_and_end_with_their_caller": NONE,
    },
    "device/test_shortcuts.py": {"test_kernels_compile_to_the_same_ptx_without_the_shortcuts": NONE},
    "gradients/test_gradients.py": {
        "test_reductions": ("*-sum", "*-mean", "*-max"),
        "test_scans": ("*-cumsum",),
        "test_scans_that_start_again": NONE,
        "test_recurrences": ("*-False-*",),
        "test_groups": ("*-add",),
        "test_other_gathers_and_weights": ("*-add",),
        "test_the_other_ways_in": NONE,
        "test_what_only_moves_values": NONE,
        "test_zeros_in_a_product": NONE,
        "test_skipped_values": NONE,
        "test_complex_values": NONE,
        "test_a_tie_goes_to_the_first": NONE,
        "test_integer_results_raise_nothing_and_the_rest_is_refused": NONE,
        "test_no_array_has_a_row_for_each_edge": NONE,
        "test_a_recurrences_last_derivative_matches_the_one_that_can_be_differentiated": ("*-float64-*",),
        "test_infinities_and_nothing_give_no_nan": NONE,
        "test_a_result_for_each_item": NONE,
        "test_no_gradient_is_taken_from_a_rounded_result": NONE,
        "test_groups_that_drop_nothing": NONE,
    },
    "gradients/test_left_out.py": {
        "test_masked_items": ("*-sum", "*-max"),
        "test_the_last_item_of_an_exclusive_scan": ("*-cumsum",),
        "test_the_last_item_of_each_exclusive_sum": NONE,
        "test_dropped_items": ("*-add",),
        "test_items_that_the_other_ways_in_leave_out": NONE,
        "test_skipped_items": NONE,
        "test_a_dropped_item_among_results_for_each_item": NONE,
        "test_what_is_not_selected": NONE,
        "test_the_weight_of_an_item_that_is_minus_infinity": NONE,
    },
    "interop/switch/test_reproducible.py": {
        "test_unchanged_models_train_to_the_same_bits": NONE,
        "test_what_pytorch_can_do_it_still_can": NONE,
    },
    "interop/switch/test_switched_operators.py": {
        "test_nothing_is_rounded_before_the_end": NONE,
        "test_index_put_with_accumulate": NONE,
        "test_under_strict_sparse_products_are_ours": NONE,
        "test_scatters": NONE,
        "test_gathers_of_many_short_rows": NONE,
    },
    "interop/test_dask.py": {
        "test_summaries": NONE,
        "test_runs_across_chunks": NONE,
        "test_rows_of_keys_features_and_summaries": NONE,
        "test_groups": NONE,
        "test_std_topk_and_histogram": NONE,
        "test_the_checks_and_folds_are_the_plain_calls": NONE,
        "test_on_a_cluster_with_too_little_memory_that_loses_a_worker": NONE,
        "test_reductions": NONE,
        "test_groups_with_missing_values": NONE,
    },
    "interop/test_dask_statistics.py": {
        "test_skipna": NONE,
        "test_quantiles": NONE,
        "test_skipna_with_the_rest": NONE,
        "test_rolling": NONE,
    },
    "interop/test_torch_compile.py": {
        "test_one_graph_serves_every_size": NONE,
        "test_func_grad": ("*-attention",),
        "test_every_call_that_does_not_wait_traces": NONE,
        "test_other_calls_break_the_graph_and_stay_right": NONE,
        "test_the_first_call_of_a_process_may_be_compiled": NONE,
        "test_an_old_pytorch_is_refused_clearly": NONE,
        "test_vmap": NONE,
        "test_a_pytorch_without_its_private_members_still_trains": NONE,
    },
    "interop/test_torch_scatter.py": {
        "test_scatter": ("*-sum",),
        "test_segments": ("*-sum",),
        "test_softmax": NONE,
        "test_second_derivatives": NONE,
        "test_out_is_the_starting_value": NONE,
        "test_results_are_contiguous": NONE,
        "test_an_extreme_passes_over_nan_and_the_worst_infinity": NONE,
        "test_the_csr_forms_overwrite_out": NONE,
    },
    "interop/test_torch_tensors.py": {"test_torch_compile_goes_around_a_call_even_the_first": NONE},
    "interop/with_jax/test_jax_calls.py": {
        "test_a_traced_example_has_the_plain_bits": ("*-sum", "*-cumsum", "*-sum_by_key", "*-group_reduce: measured"),
        "test_the_stand_ins_agree_with_jax": ("*-float32-*-segment_sum",),
        "test_the_module_has_every_function_and_gives_jax_arrays": NONE,
    },
    "interop/with_jax/test_jax_gradients.py": {
        "test_derivatives": ("*-cumsum", "*-groups' add"),
        "test_complex_derivatives_follow_jax": NONE,
    },
    "interop/with_jax/test_jax_programs.py": {
        "test_the_persistent_cache_serves_a_new_process_and_is_never_stale": NONE,
        "test_training_repeats_in_separate_processes": NONE,
        "test_shard_map_over_several_devices": NONE,
    },
    "model/test_operators.py": {
        "test_a_faulty_operator_gets_a_short_error": ("*-uncompilable", "*-arity"),
        "test_those_ufuncs_compile_for_a_gpu": NONE,
    },
    "ops/test_any_order.py": {
        "test_sums_and_prefixes_are_as_defined": ("*-float32",),
        "test_every_way_gives_the_same_bits": ("*-rows", "emulator-runs", "emulator-few groups"),
        "test_means": ("emulator-float32",),
        "test_complex_numbers_and_integers": EMULATED,
        "test_groups_of_many_terms_are_as_defined": ("*-float32",),
        "test_dask_chunks_change_nothing": NONE,
    },
    "ops/test_axes.py": {"test_scan_along_each_axis_in_order": ON_CPU},
    "ops/test_grouped.py": {
        "test_sparse_times_dense": NONE,
        "test_sums_of_rows_by_every_entry": EMULATED,
        "test_statistics_as_pandas_has_them": EMULATED,
        "test_unchecked_garbage_stays_inside_the_arrays": EMULATED,
        "test_any_layout": EMULATED,
        "test_scans_leave_items_in_place": (*EMULATED, "*-()-False"),
        "test_softmax_of_extremes": COMMON_TYPES,
        "test_every_statistic_sees_the_same_weighted_items": EMULATED,
        "test_softmax_and_gather": EMULATED,
        "test_empty_groups_and_nan": EMULATED,
        "test_a_groups_bits_depend_on_its_own_items_alone": EMULATED,
    },
    "ops/test_groups.py": {
        "test_sums": ("*-3", "*-300", "*-20000"),
        "test_float_sums_of_crowded_empty_and_unusual_groups": ("*-100",),
        "test_small_tables": EMULATED,
        "test_many_short_batches": EMULATED,
        "test_far_more_groups_than_items": (*EMULATED, "*-()"),
    },
    "ops/test_keyed.py": {"test_run_lengths_of_each_key_type": COMMON_TYPES, "test_values_of_other_sizes": EMULATED},
    "ops/test_keys.py": {
        "test_each_type_of_key": NONE,
        "test_lexsort": ON_CPU,
        "test_isin": ON_CPU,
        "test_more_keys_than_are_packed_at_once": NONE,
        "test_unique_of_many_integers": ON_CPU,
        "test_distinct_rows_of_any_shape": NONE,
    },
    "ops/test_merges.py": {
        "test_segments_of_each_type": ("*-float32*", "*-int64*"),
        "test_merges_of_each_type_are_stable": COMMON_TYPES,
        "test_long_segments_among_short_ones": ("*-float32", "*-int32"),
    },
    "ops/test_missing.py": {
        "test_a_skipped_value_has_no_gradient_and_changes_no_other": NONE,
        "test_the_other_functions": NONE,
    },
    "ops/test_group_quantiles.py": {
        "test_several_quantiles_of_features_with_gaps": EMULATED,
        "test_types": ("emulator-float64",),
        "test_ids_in_any_order_with_some_dropped": EMULATED,
        "test_no_items_and_one_number_for_all": EMULATED,
    },
    "ops/test_quantiles.py": {"test_gradients_are_pytorchs": NONE, "test_columns": EMULATED, "test_types": EMULATED},
    "ops/test_recurrence.py": {"test_packed_sequences_with_features_after": EMULATED},
    "ops/test_reduce.py": {
        "test_sum_of_each_type": (*COMMON_TYPES, "*-bfloat16"),
        "test_each_operator_on_every_type_it_takes": (*EMULATED, "*-max"),
    },
    "ops/test_rolling.py": {
        "test_each_window_joins_just_its_items_in_order": EMULATED,
        "test_nothing_leaves_a_trace_once_it_has_passed": EMULATED,
        "test_a_deviation_far_from_zero": EMULATED,
        "test_gradients": NONE,
    },
    "ops/test_sample.py": {
        "test_each_token_is_a_kept_one_with_its_probability": ("*-float32",),
        "test_ties_at_the_cut_go_by_position": ON_CPU,
    },
    "ops/test_scan.py": {
        "test_cumsum_of_each_type": (*COMMON_TYPES, "*-float16"),
        "test_each_operator": (*EMULATED, "*-max"),
    },
    "ops/test_searching.py": {
        "test_each_type": COMMON_TYPES,
        "test_mixed_types_compare_as_in_numpy": EMULATED,
        "test_the_range_of_the_data": COMMON_TYPES,
        "test_narrow_weights_widen": (*EMULATED, "*-uint8"),
        "test_a_range_as_wide_as_the_type": COMMON_TYPES,
    },
    "ops/test_segments.py": {
        "test_order_coverage_and_padding": ("cpu-plain",),
        "test_unchecked_garbage_stays_inside_the_arrays": EMULATED,
        "test_runs_take_summaries_and_features": EMULATED,
    },
    "ops/test_selection.py": {"test_predicate": COMMON_TYPES, "test_repeat_by_one_count": (*EMULATED, "*-3")},
    "ops/test_softmax.py": {"test_derivatives_are_pytorchs": NONE},
    "ops/test_sorting.py": {
        "test_each_type_is_stable_in_both_directions": COMMON_TYPES,
        "test_keys_that_leave_digits_unused": NONE,
        "test_rows_of_a_few_tiles": ON_CPU,
        "test_short_rows_of_wide_keys_near_and_far": ON_CPU,
    },
    "ops/test_strings.py": {"test_offsets_beyond_32_bits": EMULATED},
    "ops/test_topk.py": {"test_each_type_keeps_ties_in_order": COMMON_TYPES, "test_every_regime": ON_CPU},
    "ops/test_transforms.py": {
        "test_it_is_the_call_on_transformed_values": ("emulator-scan-single", "emulator-group_reduce-single"),
        "test_dask_arrays": NONE,
        "test_a_new_ddof_compiles_nothing": EMULATED,
        "test_lazy_variances_that_differ_only_in_ddof_share_no_task": NONE,
        "test_a_new_float_compiles_nothing": (*EMULATED, "*-closure"),
    },
    "package/test_package.py": {
        "test_examples": ("per_point_sums",),
        "test_examples_and_links_in_the_docs": ("README.md",),
        "test_examples_in_docstrings": ("reductions", "scans", "keyed"),
    },
    "runtime/test_ahead.py": {
        "test_one_size_finds_the_kernels_of_all": ("sum", "argsort", "group_reduce"),
        "test_warming_for_a_gpu_that_is_not_here": NONE,
        "test_warming_covers_a_notebooks_first_calls": NONE,
    },
    "runtime/test_runner.py": {"test_calls_keep_no_reference_and_no_memory": NONE},
    "sweeps/test_compiled_kernels.py": {
        "test_tiles_arrive_by_the_widest_copy": ("cumsum-*", "sum-(9, 0)", "sum_by_key-(9, 0)"),
        "test_a_kernel_that_may_start_early_first_waits_for_the_previous_one": ("(9, 0)",),
        "test_blelloch_and_its_kin_use_global_memory_alone": HOPPER,
        "test_other_families_stay_in_registers": ("group_reduce: in bins-(9, 0)", "histogram-(9, 0)"),
        "test_the_radix_sort_keeps_its_arrays_in_registers": ("(9, 0)",),
        "test_the_radix_sort_fits_in_shared_memory": ("(9, 0)-*",),
        "test_uint64_keys_are_never_compared_as_floats": NONE,
        "test_nor_are_they_beside_signed_integers": NONE,
        "test_the_limits_of_a_range_of_integers_compile": NONE,
        "test_other_types_stay_in_registers": NONE,
        "test_newer_gpus_get_kernels_that_fit": ("cumsum-(12, 0)",),
    },
    "sweeps/test_describe.py": {"test_results_are_as_described": ("sum", "cumsum", "sum_by_key", "select", "sort")},
    "sweeps/test_equivalents.py": {
        "test_functions_that_keep_their_names": ("sum", "cumsum", "sort"),
        "test_numpy": NONE,
        "test_pytorch": NONE,
        "test_torch_scatter": NONE,
        "test_cub": NONE,
        "test_labelled_arrays": NONE,
    },
    "sweeps/test_new_sizes.py": {
        "test_reused_and_fresh_plans_launch_the_same": (
            "gpu plans-sum*",
            "gpu plans-cumsum*",
            "gpu plans-group_reduce*",
        ),
        "test_a_few_programs_serve_a_range_of_sizes": ("*-sum", "*-cumsum"),
    },
}


def is_exhaustive(node_id):
    """Of "tests/folder/file.py::test[case]"."""
    path, _, name = node_id.removeprefix("tests/").partition("::")
    test, _, case = name.removesuffix("]").partition("[")
    kept = KEPT.get(path, {}).get(test)
    return kept is not None and not any(fnmatchcase(case, pattern) for pattern in kept)
