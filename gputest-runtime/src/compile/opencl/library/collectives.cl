// Votes, shuffles, reductions and scans, of a sub-group and of a work-group.
//
// A sub-group scans by doubling: in each step a lane adds the value from twice as far below it. Its reduction is the
// scan's last value. A work-group leaves the total of each sub-group in shared memory, and each work-item then adds
// up the totals that it needs.

// OpenCL C lets only a kernel declare local memory. This has 8 bytes for each of up to 32 sub-groups.
__asm__(".shared .align 8 .b8 __gputest_totals[256];");

INTERNAL local void* totals(void) {
    local void* address;
    __asm__("mov.u64 %0, __gputest_totals;" : "=l"(address));
    return address;
}

INTERNAL uint from_lane(uint bits, uint lane) { return __nvvm_shfl_sync_idx_i32(lanes(), bits, lane, WARP - 1); }
INTERNAL uchar from_lane(uchar bits, uint lane) { return from_lane((uint)bits, lane); }
INTERNAL ushort from_lane(ushort bits, uint lane) { return from_lane((uint)bits, lane); }
INTERNAL ulong from_lane(ulong bits, uint lane) {
    return upsample(from_lane((uint)(bits >> 32), lane), from_lane((uint)bits, lane));
}

BUILT_IN int sub_group_all(int predicate) { return __nvvm_vote_all_sync(lanes(), predicate); }
BUILT_IN int sub_group_any(int predicate) { return __nvvm_vote_any_sync(lanes(), predicate); }
BUILT_IN int work_group_all(int predicate) { return __nvvm_bar0_and(predicate); }
BUILT_IN int work_group_any(int predicate) { return __nvvm_bar0_or(predicate); }

#define SHUFFLES(T, Bits)                                                                                          \
    BUILT_IN T sub_group_shuffle(T x, uint lane) { return as_##T(from_lane(as_##Bits(x), lane)); }                 \
    BUILT_IN T sub_group_broadcast(T x, uint lane) { return sub_group_shuffle(x, lane); }                          \
    BUILT_IN T sub_group_shuffle_xor(T x, uint mask) { return sub_group_shuffle(x, get_sub_group_local_id() ^ mask); } \
    BUILT_IN T sub_group_shuffle_up(T x, uint delta) {                                                             \
        const uint lane = get_sub_group_local_id();                                                                \
        return sub_group_shuffle(x, lane >= delta ? lane - delta : lane);                                          \
    }                                                                                                              \
    BUILT_IN T sub_group_shuffle_down(T x, uint delta) {                                                           \
        const uint lane = get_sub_group_local_id();                                                                \
        return sub_group_shuffle(x, delta < WARP - lane ? lane + delta : lane);                                    \
    }                                                                                                              \
    BUILT_IN T work_group_broadcast(T value, size_t x, size_t y, size_t z) {                                       \
        local T* slot = totals();                                                                                  \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                              \
        if (get_local_linear_id() == linear_id(x, y, z)) *slot = value;                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                              \
        return *slot;                                                                                              \
    }                                                                                                              \
    BUILT_IN T work_group_broadcast(T value, size_t x, size_t y) { return work_group_broadcast(value, x, y, 0); }  \
    BUILT_IN T work_group_broadcast(T value, size_t x) { return work_group_broadcast(value, x, 0, 0); }

#define SCANS(T, op, combine, identity)                                                                            \
    BUILT_IN T sub_group_scan_inclusive_##op(T x) {                                                                \
        for (uint distance = 1; distance < WARP; distance *= 2) {                                                  \
            const T below = sub_group_shuffle_up(x, distance);                                                     \
            if (get_sub_group_local_id() >= distance) x = combine(below, x);                                       \
        }                                                                                                          \
        return x;                                                                                                  \
    }                                                                                                              \
    BUILT_IN T sub_group_scan_exclusive_##op(T x) {                                                                \
        const T below = sub_group_shuffle_up(sub_group_scan_inclusive_##op(x), 1u);                                \
        return get_sub_group_local_id() == 0 ? (T)(identity) : below;                                              \
    }                                                                                                              \
    BUILT_IN T sub_group_reduce_##op(T x) {                                                                        \
        return sub_group_shuffle(sub_group_scan_inclusive_##op(x), get_sub_group_size() - 1);                      \
    }                                                                                                              \
    /* The first barrier waits for the readers of an earlier call. */                                              \
    INTERNAL local T* share_##op(T x) {                                                                            \
        local T* all = totals();                                                                                   \
        const T total = sub_group_reduce_##op(x);                                                                  \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                              \
        if (get_sub_group_local_id() == 0) all[get_sub_group_id()] = total;                                        \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                              \
        return all;                                                                                                \
    }                                                                                                              \
    INTERNAL T prepend_##op(local T* all, uint count, T x) {                                                       \
        while (count > 0) x = combine(all[--count], x);                                                            \
        return x;                                                                                                  \
    }                                                                                                              \
    BUILT_IN T work_group_scan_inclusive_##op(T x) {                                                               \
        return prepend_##op(share_##op(x), get_sub_group_id(), sub_group_scan_inclusive_##op(x));                  \
    }                                                                                                              \
    BUILT_IN T work_group_scan_exclusive_##op(T x) {                                                               \
        return prepend_##op(share_##op(x), get_sub_group_id(), sub_group_scan_exclusive_##op(x));                  \
    }                                                                                                              \
    BUILT_IN T work_group_reduce_##op(T x) {                                                                       \
        local T* all = share_##op(x);                                                                              \
        const uint last = get_num_sub_groups() - 1;                                                                \
        return prepend_##op(all, last, all[last]);                                                                 \
    }

#define SUM(a, b) ((a) + (b))
#define COLLECTIVES(T, Bits, minimum, maximum, lowest, highest) \
    SHUFFLES(T, Bits)                                           \
    SCANS(T, add, SUM, 0)                                       \
    SCANS(T, min, minimum, highest)                             \
    SCANS(T, max, maximum, lowest)

COLLECTIVES(char, uchar, min, max, CHAR_MIN, CHAR_MAX)
COLLECTIVES(uchar, uchar, min, max, 0, UCHAR_MAX)
COLLECTIVES(short, ushort, min, max, SHRT_MIN, SHRT_MAX)
COLLECTIVES(ushort, ushort, min, max, 0, USHRT_MAX)
COLLECTIVES(int, uint, min, max, INT_MIN, INT_MAX)
COLLECTIVES(uint, uint, min, max, 0, UINT_MAX)
COLLECTIVES(long, ulong, min, max, LONG_MIN, LONG_MAX)
COLLECTIVES(ulong, ulong, min, max, 0, ULONG_MAX)
COLLECTIVES(half, ushort, fmin, fmax, -INFINITY, INFINITY)
COLLECTIVES(float, uint, fmin, fmax, -INFINITY, INFINITY)
COLLECTIVES(double, ulong, fmin, fmax, -INFINITY, INFINITY)
