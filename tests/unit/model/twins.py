"""For each check of the model, a broken kernel that trips it and a mended twin that does not."""

import functools
import random
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blackwell_cts import open_device
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.findings import Cause

KERNELS = Path(__file__).parent / "misuse"


@dataclass
class Twins:
    file: str
    name: str
    finds: Cause | str  # or kinds, separated by |, where the order of the warps decides which is met first
    cluster: int = 1
    grid: int = 1
    block: int = 128
    primary: str = ""  # a kernel of the same file, of which this is the programmatic dependent

    @property
    def kinds(self):
        return self.finds.split("|") if isinstance(self.finds, str) else [self.finds.kind]

    @property
    def warns(self):
        return isinstance(self.finds, Cause) and self.finds.is_warning

    def launch(self, broken, order=None, strict=True, allow=()):
        """On the model. `order` is the seed of a random order of the warps."""
        module = on_model(self.file, broken)
        module.device.release()
        module.device.strict, module.device.allow = strict, frozenset(allow)
        module.device.shuffle = None if order is None else random.Random(order)
        return self.run(module, timeout=0.5 if broken and self.finds == "timeout" else None)

    def run(self, module, timeout=None):
        data = module.device.array(np.arange(2048, dtype=np.uint32).reshape(64, 32))
        shape = {"grid": max(self.grid, self.cluster), "cluster": self.cluster, "block": self.block}
        arguments = module.device.tensor_map(data, (8, 32)), data
        after = module.kernel(self.primary).as_primary(data, **shape) if self.primary else None
        module.kernel(self.name).launch(*arguments, shared=18 * 1024, timeout=timeout, after=after, **shape)
        return data.numpy().ravel()

    def blamed_lines(self):
        body = re.search(rf"TWINS\({self.name}\).*?\n\n", (KERNELS / self.file).read_text() + "\n", re.DOTALL)[0]
        return [line.strip() for line in body.splitlines() if line.endswith("// blamed")]


@functools.cache
def on_model(file, broken):
    device = open_device("model:sm_90a" if file in ("wgmma.cu", "registers.cu") else "model")
    return device.compile(KERNELS / file, [f"-DBROKEN={int(broken)}"])


barriers, copies, threads, lanes, tensor_maps, tensor_memory, wgmma = (
    functools.partial(Twins, f"{name}.cu")
    for name in ("barriers", "copies", "threads", "lanes", "tensor_maps", "tensor_memory", "wgmma")
)
global_memory = functools.partial(Twins, "global_memory.cu", grid=4)
dependent_grids = functools.partial(Twins, "dependent_grids.cu", grid=2, primary="produce")
wide_stores = functools.partial(Twins, "wide_stores.cu")
registers = functools.partial(Twins, "registers.cu", block=256)

TWINS = [
    barriers("missing_arrival", "deadlock"),
    barriers("too_many_bytes_expected", "deadlock"),
    barriers("wait_that_gives_up", "deadlock"),
    barriers("named_barrier_short_of_a_warp", "deadlock"),
    barriers("cluster_wait_without_arrive", "deadlock", cluster=2),
    barriers("barrier_never_initialised", "uninitialised-barrier"),
    barriers("no_sync_after_init", "uninitialised-barrier"),
    barriers("no_cluster_sync_after_init", "uninitialised-barrier", cluster=2),
    barriers("barrier_overwritten", "uninitialised-barrier"),
    barriers("barrier_invalidated_under_a_waiter", "uninitialised-barrier"),
    barriers("arrival_beyond_the_count", "illegal-barrier"),
    barriers("barrier_count_of_zero", "illegal-barrier"),
    barriers("waiter_can_be_lapped", "phase-race|deadlock"),
    barriers("waiter_can_come_a_phase_early", causes.PHASE_RACE),
    barriers("no_fence_after_init", causes.INIT_UNFENCED),
    barriers("hand_over_to_another_block_at_block_scope", causes.NARROW_MBARRIER, cluster=2),
    copies("read_before_the_wait", causes.IN_FLIGHT),
    copies("wait_on_the_wrong_parity", "in-flight|deadlock"),
    copies("wait_on_the_wrong_barrier", "in-flight"),
    copies("only_one_warp_waits", "in-flight"),
    copies("only_one_lane_waits", causes.COMPLETION_NOT_ACQUIRED),
    copies("one_lane_stores_what_the_others_wrote", "race"),
    copies("reload_under_a_reader", "race|in-flight"),
    copies("no_fence_between_read_and_reload", causes.OVERWRITE_UNFENCED),
    copies("overwrite_the_source_of_a_store", "in-flight"),
    copies("read_the_result_after_only_a_read_wait", "in-flight"),
    copies("wait_for_another_lanes_group", causes.EXIT_DURING_STORE),
    copies("exit_during_a_store", causes.EXIT_DURING_STORE),
    copies("exit_during_a_load", causes.EXIT_IN_FLIGHT),
    copies("exit_while_the_other_block_copies_from_here", "exit-in-flight", cluster=2),
    copies("no_proxy_fence", causes.PROXY_FENCE),
    copies("proxy_fence_in_one_warp_only", "proxy-fence"),
    copies("proxy_fence_on_the_wrong_space", "proxy-fence"),
    copies("no_fence_after_writing_a_tensor_map", causes.MAP_NOT_ACQUIRED),
    copies("store_of_a_cp_async_with_no_proxy_fence", causes.PROXY_FENCE),
    copies("cp_async_not_awaited", "in-flight"),
    copies("box_off_a_16_byte_boundary", "illegal-instruction"),
    copies("box_at_64_modulo_128", "misaligned-address"),
    copies("rank_differs_from_the_maps", "illegal-instruction"),
    copies("store_at_a_negative_coordinate", "illegal-instruction"),
    copies("multicast_beyond_the_cluster", "illegal-instruction", cluster=2),
    copies("read_after_another_warps_cp_async_wait", causes.WAITED_ELSEWHERE),
    threads("read_another_warps_write", causes.RACE),
    threads("overwrite_what_another_warp_reads", "race"),
    threads("warps_store_different_values", "race"),
    threads("warps_share_a_byte", "race"),
    threads("plain_read_of_a_counter", "race"),
    threads("flag_without_fences", causes.RELAXED),
    threads("relaxed_cluster_barrier", causes.RELAXED, cluster=2),
    threads("block_barrier_between_blocks", causes.RACE_OF_BLOCKS, cluster=2),
    threads("other_block_may_not_have_started", causes.ABSENT_BLOCK, cluster=2),
    threads("other_block_may_have_exited", "absent-block|exit-in-flight", cluster=2),
    threads("syncthreads_in_half_a_warp", "partial-warp"),
    threads("ldmatrix_after_half_a_warp_returns", "partial-warp"),
    threads("lane_outside_its_own_mask", "member-mask"),
    threads("mask_names_lanes_that_go_round", "member-mask"),
    threads("masks_disagree", "member-mask"),
    threads("syncwarp_that_others_never_reach", "member-mask"),
    threads("write_past_a_buffer", "illegal-address"),
    threads("read_before_a_buffer", "illegal-address"),
    threads("misaligned_vector", "misaligned-address"),
    threads("write_past_shared_memory", "illegal-address"),
    threads("misaligned_shared_word", "misaligned-address"),
    threads("traps", "trap"),
    threads("never_ends", "timeout"),
    threads("read_of_unwritten_shared_memory", causes.SMEM_UNWRITTEN),
    threads("counter_never_zeroed", causes.SMEM_UNWRITTEN),
    threads("warp_exits_after_the_cluster_barrier_it_should_precede", causes.RACE, cluster=2),
    lanes("read_another_lanes_write", causes.RACE_OF_LANES),
    lanes("overwrite_what_another_lane_reads", causes.RACE_OF_LANES),
    lanes("overwrite_what_every_lane_read", causes.RACE_OF_LANES),
    lanes("overwrite_after_reading_it_second", causes.RACE_OF_LANES),
    lanes("every_lane_increments_one_word", causes.RACE_OF_LANES),
    lanes("lanes_store_different_values", causes.RACE_IN_ONE_STORE),
    lanes("syncwarp_of_each_half", causes.RACE_OF_LANES),
    lanes("shuffle_in_place_of_syncwarp", causes.RACE_PAST_A_SHUFFLE),
    lanes("volatile_sum_in_lockstep", causes.RACE_OF_LANES),
    lanes("one_lane_arrives_for_the_others", causes.LANE_NOT_RELEASED),
    lanes("one_lane_waits_for_the_others", causes.LANE_NOT_ACQUIRED),
    lanes("lanes_hand_over_through_an_mbarrier", causes.RACE_OF_LANES),
    lanes("read_another_lanes_cp_async", causes.RACE_OF_LANES),
    lanes("read_another_lanes_part_of_a_run_of_cp_async", causes.RACE_OF_LANES),
    lanes("run_of_cp_async_copies_to_one_word_twice", causes.IN_FLIGHT),
    lanes("overwrite_after_another_lanes_bulk_wait", causes.RACE_OF_LANES),
    lanes("read_a_word_of_other_lanes_bytes", causes.RACE_OF_LANES),
    lanes("volatile_broadcast_with_no_poll", causes.RACE_OF_LANES),
    global_memory("read_another_warps_global_write", causes.RACE),
    global_memory("blocks_store_different_values", causes.RACE_OF_CLUSTERS),
    global_memory("blocks_add_without_atomics", causes.RACE_OF_CLUSTERS),
    global_memory("atomic_of_block_scope", causes.NARROW_ATOMIC),
    global_memory("one_block_zeroes_what_the_others_add_to", causes.RACE_OF_CLUSTERS),
    global_memory("last_block_reads_a_sum_without_waiting", causes.RACE_OF_CLUSTERS),
    global_memory("turn_passed_with_no_release", causes.RACE_OF_CLUSTERS),
    global_memory("turn_taken_with_no_acquire", causes.NOT_ACQUIRED),
    global_memory("turn_passed_before_the_block_has_finished", causes.RACE_OF_CLUSTERS),
    global_memory("volatile_read_of_a_plain_write", causes.RACE_OF_CLUSTERS),
    global_memory("ticket_with_no_fence", causes.RACE_OF_CLUSTERS),
    global_memory("lock_with_no_fences", causes.RACE_OF_CLUSTERS),
    global_memory("fence_of_block_scope_within_a_cluster", causes.RELAXED, cluster=4),
    global_memory("turn_passed_before_a_bulk_store_has_landed", causes.IN_FLIGHT),
    global_memory("bulk_load_of_another_blocks_write_with_no_proxy_fence", causes.PROXY_FENCE),
    global_memory("overwrite_the_source_of_a_cp_async", causes.IN_FLIGHT),
    global_memory("one_lane_passes_the_turn_for_the_others", causes.LANE_NOT_RELEASED),
    global_memory("one_of_many_readers_signs_off_too_early", causes.RACE_OF_CLUSTERS, grid=16, block=1),
    global_memory("cas_loop_from_a_plain_load", causes.PLAIN_LOAD_BEFORE_CAS, block=64),
    global_memory("threads_load_what_only_one_stores_back", causes.UNUSED_LOAD),
    global_memory("threads_load_what_another_stores_back_and_use_it", causes.RACE),
    dependent_grids("read_before_the_grid_wait", causes.BEFORE_GRID_WAIT),
    dependent_grids("overwrite_the_primarys_input_before_the_grid_wait", causes.BEFORE_GRID_WAIT),
    dependent_grids("tma_load_before_the_grid_wait", causes.BEFORE_GRID_WAIT),
    dependent_grids("only_one_warp_waits_for_the_primary", causes.BEFORE_GRID_WAIT),
    dependent_grids("only_one_lane_waits_for_the_primary", causes.BEFORE_GRID_WAIT),
    dependent_grids("flag_in_place_of_the_grid_wait_not_acquired", causes.BEFORE_GRID_WAIT),
    dependent_grids("non_coherent_load_after_the_grid_wait", causes.NON_COHERENT_LOAD),
    wide_stores("warps_share_a_vector_without_sinks", causes.RACE),
    wide_stores("wide_load_of_a_word_that_another_warp_writes", causes.RACE),
    wide_stores("wide_store_on_a_16_byte_boundary", "misaligned-address"),
    wide_stores("wide_store_to_shared_memory", "illegal-address"),
    wide_stores("st_bulk_to_global_memory", "illegal-address"),
    wide_stores("read_past_what_st_bulk_zeroed", causes.SMEM_UNWRITTEN),
    wide_stores("async_release_before_the_store_that_it_publishes", causes.RACE),
    tensor_maps("map_released_only_to_its_own_block", causes.MAP_NOT_RELEASED, cluster=2),
    tensor_maps("map_acquired_only_from_its_own_block", causes.MAP_NOT_ACQUIRED, cluster=2),
    tensor_maps("map_edited_under_a_load", causes.MAP_IN_FLIGHT),
    tensor_maps("map_edited_under_a_store", causes.MAP_IN_FLIGHT),
    tensor_maps("map_edited_with_no_release", causes.MAP_NOT_RELEASED),
    tensor_maps("acquire_of_another_map", causes.MAP_NOT_ACQUIRED),
    tensor_maps("acquire_before_the_edit", causes.MAP_NOT_ACQUIRED),
    registers("more_registers_than_the_block_has", "deadlock"),
    registers("registers_given_up_too_late", "deadlock"),
    registers("increase_to_fewer_registers", "illegal-instruction"),
    tensor_memory("alloc_from_one_lane", "partial-warp"),
    tensor_memory("lanes_give_different_addresses", "partial-warp"),
    tensor_memory("commit_to_a_shared_address_given_as_generic", causes.SHARED_AS_GENERIC),
    tensor_memory("another_warps_lanes", causes.NO_LANE_BITS),
    tensor_memory("columns_past_the_allocation", "tmem-unallocated"),
    tensor_memory("use_after_free", "tmem-unallocated"),
    tensor_memory("size_not_a_power_of_two", "tmem-bad-size"),
    tensor_memory("free_of_another_size", "tmem-bad-size"),
    tensor_memory("allocation_larger_than_the_last", causes.GROWING_ALLOCATION),
    tensor_memory("more_than_the_sm_has", "deadlock"),
    tensor_memory("no_dealloc", "tmem-leak"),
    tensor_memory("alloc_after_relinquishing", causes.RELINQUISHED),
    tensor_memory("cells_never_written", causes.TMEM_UNWRITTEN),
    tensor_memory("accumulate_into_fresh_cells", "tmem-unwritten"),
    tensor_memory("load_during_a_store", "in-flight"),
    tensor_memory("load_during_an_mma", "in-flight"),
    tensor_memory("commit_from_another_lane", "in-flight"),
    tensor_memory("overwrite_an_operand_during_an_mma", "in-flight"),
    tensor_memory("operand_written_with_no_proxy_fence", "proxy-fence"),
    tensor_memory("free_during_an_mma", "in-flight"),
    tensor_memory("mma_over_a_load_not_awaited", causes.LOAD_IN_FLIGHT),
    tensor_memory("free_after_a_load_not_awaited", causes.LOAD_NOT_AWAITED),
    tensor_memory("no_fence_before_the_hand_over", causes.TCGEN05_FENCE),
    tensor_memory("no_fence_after_the_wait", causes.TCGEN05_FENCE),
    tensor_memory("pair_that_is_not_pipelined", causes.NOT_PIPELINED),
    tensor_memory("illegal_shape", "illegal-instruction"),
    tensor_memory("collector_never_filled", causes.COLLECTOR_UNFILLED),
    tensor_memory("hopper_descriptor", "illegal-instruction"),
    tensor_memory("pair_frees_too_early", causes.PAIR_EARLY_FREE, cluster=2),
    tensor_memory("pair_frees_under_its_peer", "tmem-pair-early-free", cluster=2),
    tensor_memory("only_one_of_a_pair_allocates", "deadlock", cluster=2),
    tensor_memory("pair_allocates_before_the_peer_has_started", causes.ABSENT_PEER, cluster=2),
    tensor_memory("address_read_after_a_relaxed_barrier", causes.RELAXED_AFTER_ALLOC),
    tensor_memory("lanes_of_the_next_warp", causes.FOREIGN_LANES),
    tensor_memory("lanes_counted_across_a_pair", causes.PAIR_LANE_BITS),
    tensor_memory("load_wider_than_what_was_stored", causes.TMEM_PARTLY_UNWRITTEN),
    tensor_memory("hand_over_after_a_store_to_tmem", causes.LOAD_NOT_AWAITED),
    tensor_memory("hand_over_after_a_store_to_smem", causes.LOAD_NOT_AWAITED),
    tensor_memory("hand_over_after_a_store_of_all_that_is_needed", causes.LOAD_NOT_AWAITED),
    tensor_memory("hand_over_after_a_store_of_something_else", causes.LOAD_IN_FLIGHT),
    tensor_memory("hand_over_after_a_store_of_half_the_values", causes.LOAD_IN_FLIGHT),
    tensor_memory("unwritten_value_passed_round_and_dropped", causes.UNUSED_LOAD_OF_UNWRITTEN),
    tensor_memory("unwritten_value_passed_round_and_kept_by_one_lane", causes.TMEM_UNWRITTEN),
    tensor_memory("unwritten_value_in_a_long_computation", causes.TMEM_UNWRITTEN),
    tensor_memory("unwritten_value_decides_a_branch", causes.TMEM_UNWRITTEN),
    tensor_memory("unwritten_value_gives_an_address", causes.TMEM_UNWRITTEN),
    tensor_memory("unwritten_value_feeds_an_mma", causes.TMEM_UNWRITTEN),
    tensor_memory("value_loaded_beside_an_mma_and_dropped", causes.UNUSED_LOAD_IN_FLIGHT),
    tensor_memory("value_loaded_beside_an_mma_and_kept", "in-flight|race|tmem-load-in-flight"),
    tensor_memory("operand_copied_by_cp_async_with_no_proxy_fence", causes.CP_ASYNC_UNFENCED),
    tensor_memory("operand_copied_by_cp_async_and_not_awaited", causes.IN_FLIGHT),
    tensor_memory("store_awaited_after_the_barrier", causes.WAITED_ELSEWHERE, block=160),
    tensor_memory("rows_of_a_in_flight_that_nothing_needs", causes.UNUSED_ROWS),
    tensor_memory("rows_of_a_in_flight_that_a_warp_loads", causes.IN_FLIGHT),
    wgmma("accumulator_read_before_the_wait", causes.WGMMA_IN_FLIGHT),
    wgmma("overwrite_an_operand_of_another_warps_wgmma", "in-flight|race"),
    wgmma("no_wgmma_fence", "illegal-instruction"),
    wgmma("wgmma_from_three_warps", "partial-warp"),
    wgmma("a_reloaded_in_flight", causes.WGMMA_IN_FLIGHT),
    wgmma("accumulator_loaded_in_flight", causes.WGMMA_IN_FLIGHT),
    wgmma("accumulator_scaled_after_the_fence", causes.WGMMA_FENCE),
    wgmma("a_loaded_after_the_fence", causes.WGMMA_FENCE),
    wgmma("operand_rows_never_written", causes.SMEM_UNWRITTEN),
]
BY_NAME = {twins.name: twins for twins in TWINS}
