// Work-item functions and barriers. A work-group is a block, and a sub-group is a warp.

#define WARP 32u

// libclc gives 0 for a dimension past the third, where OpenCL C says 1.
#define EXTENT(name, reg)                                                                     \
    BUILT_IN size_t name(uint dimension) {                                                    \
        switch (dimension) {                                                                  \
            case 0: return (uint)__nvvm_read_ptx_sreg_##reg##_x();                            \
            case 1: return (uint)__nvvm_read_ptx_sreg_##reg##_y();                            \
            case 2: return (uint)__nvvm_read_ptx_sreg_##reg##_z();                            \
            default: return 1;                                                                \
        }                                                                                     \
    }
EXTENT(get_local_size, ntid)
EXTENT(get_enqueued_local_size, ntid)
EXTENT(get_num_groups, nctaid)

BUILT_IN size_t get_global_size(uint dimension) { return get_num_groups(dimension) * get_local_size(dimension); }
BUILT_IN size_t get_global_offset(uint dimension) { return 0; }

// A CUDA launch does not say how many dimensions were written, so the last that exceeds 1 counts.
BUILT_IN uint get_work_dim(void) { return get_global_size(2) > 1 ? 3 : get_global_size(1) > 1 ? 2 : 1; }

BUILT_IN size_t get_global_linear_id(void) {
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}

INTERNAL uint linear_id(size_t x, size_t y, size_t z) { return (z * get_local_size(1) + y) * get_local_size(0) + x; }
INTERNAL uint work_group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

BUILT_IN size_t get_local_linear_id(void) { return linear_id(get_local_id(0), get_local_id(1), get_local_id(2)); }
BUILT_IN uint get_sub_group_id(void) { return get_local_linear_id() / WARP; }
BUILT_IN uint get_sub_group_local_id(void) { return get_local_linear_id() % WARP; }
BUILT_IN uint get_max_sub_group_size(void) { return WARP; }
BUILT_IN uint get_sub_group_size(void) { return min(WARP, work_group_size() - get_sub_group_id() * WARP); }
BUILT_IN uint get_num_sub_groups(void) { return (work_group_size() + WARP - 1) / WARP; }
BUILT_IN uint get_enqueued_num_sub_groups(void) { return get_num_sub_groups(); }

// The mask of the lanes that exist, since a work-group's last sub-group may be ragged.
INTERNAL uint lanes(void) { return ~0u >> (WARP - get_sub_group_size()); }

INTERNAL void fence_beyond_work_group(memory_scope scope) {
    if (scope == memory_scope_device) __nvvm_membar_gl();
    if (scope == memory_scope_all_svm_devices) __nvvm_membar_sys();
}

BUILT_IN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }
BUILT_IN void sub_group_barrier(cl_mem_fence_flags flags) { __nvvm_bar_warp_sync(lanes()); }

#define SCOPED_BARRIER(name)                                           \
    BUILT_IN void name(cl_mem_fence_flags flags, memory_scope scope) { \
        fence_beyond_work_group(scope);                                \
        name(flags);                                                   \
        fence_beyond_work_group(scope);                                \
    }
SCOPED_BARRIER(work_group_barrier)
SCOPED_BARRIER(sub_group_barrier)
