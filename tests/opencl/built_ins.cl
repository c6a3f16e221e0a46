#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void last_work_item(global ulong* y) {
    if (get_global_linear_id() != get_global_size(0) * get_global_size(1) * get_global_size(2) - 1) return;
    const ulong all[] = {
        get_work_dim(), get_global_offset(0), get_global_linear_id(), get_local_linear_id(), get_enqueued_local_size(1),
        get_local_size(3), get_num_sub_groups(), get_sub_group_id(), get_sub_group_local_id(), get_sub_group_size(),
        get_max_sub_group_size(),
    };
    for (int i = 0; i < 11; ++i) y[i] = all[i];
}

kernel void neighbours(global int* y, int waits) {
    local int staged[30];
    const int i = get_local_id(0);
    staged[i] = i;
    if (waits) sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = staged[i ^ 1];
}

kernel void updates(global atomic_long* y, global atomic_float* sum) {
    local atomic_int count;
    const long i = get_global_id(0);
    if (get_local_id(0) == 0) atomic_init(&count, 0);
    work_group_barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add_explicit(&count, 1, memory_order_relaxed, memory_scope_work_group);
    work_group_barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add(y, atomic_load(&count));
    atomic_fetch_sub(y + 1, i);
    atomic_fetch_min(y + 2, -i);
    atomic_fetch_max(y + 3, i << 32);
    atomic_fetch_or(y + 4, 1l << i % 40);
    atomic_fetch_xor(y + 5, i + 1);
    atomic_fetch_and(y + 6, ~(1l << i % 40));
    float old = atomic_load_explicit(sum, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(sum, &old, old + 0.5f)) {}
}

// The work-group that comes last adds up what all have written.
kernel void hand_over(global int* parts, global atomic_uint* done, global int* y, int order, int scope) {
    parts[get_group_id(0)] = get_group_id(0) + 1;
    const memory_order orders[] = {memory_order_relaxed, memory_order_acq_rel, memory_order_seq_cst};
    const memory_scope scopes[] = {memory_scope_work_group, memory_scope_device};
    if (atomic_fetch_add_explicit(done, 1u, orders[order], scopes[scope]) != get_num_groups(0) - 1) return;
    *y = parts[0] + parts[1] + parts[2];
}

kernel void trailing_zeros(global const uint* x, global uint* y) {
    const int i = get_global_id(0);
    vstore3((uint3)(ctz(x[i]), ctz((char2)x[i]).y, ctz((ulong)x[i] << 8)), i, y);
}

kernel void natives(global const float* x, global float8* y) {
    const float a = x[get_global_id(0)];
    y[get_global_id(0)] = (float8)(native_sin(a), native_cos((float4)a).z, native_tan(a), native_exp(a), native_exp10(a),
                                   native_log(a), native_log10((float2)a).y, native_powr(a, 2.5f));
}

kernel void halves(global const half* x, global half* y) {
    const half a = x[get_global_id(0)];
    const half2 pair = (half2)(a, -a);
    const half2 chosen = select(pair, (half2)0, signbit(pair));
    const half8 all = (half8)(exp(a), sqrt(pair).x, pow(a, a), fma(a, a, a), chosen.x + chosen.y, dot(pair, pair),
                              convert_half(convert_int_rte(a * 4)), fmax(vload2(0, x), a).y);
    vstore8(all, get_global_id(0), y);
}

kernel void from_libclc(global const double* x, global double4* y) {
    const double a = x[get_global_id(0)];
    y[get_global_id(0)] = (double4)(sin(a), log(a), log((float)a), pow((float)a, 2.5f));
}

kernel void print(global int* status) { *status = printf("%s %d %.1f %ld\n", "item", 3, 2.5f, 1l << 40); }
