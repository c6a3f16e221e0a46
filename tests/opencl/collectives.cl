#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define OF_GROUP(group, op)                                   \
    y[i] = group##_scan_inclusive_##op(x[i]);                 \
    y[n + i] = group##_scan_exclusive_##op(x[i]);             \
    y[2 * n + i] = group##_reduce_##op(x[i]);
#define SCANS(group)                                                       \
    kernel void group##_scans(int op, global const T* x, global T* y) {    \
        const size_t i = get_global_linear_id();                           \
        const size_t n = get_global_size(0) * get_global_size(1);          \
        if (op == 0) { OF_GROUP(group, add) }                              \
        if (op == 1) { OF_GROUP(group, max) }                              \
        if (op == 2) { OF_GROUP(group, min) }                              \
    }
SCANS(sub_group)
SCANS(work_group)

kernel void exchanges(global const T* x, global T* y) {
    const int i = get_local_id(0);
    y += 10 * i;
    y[0] = sub_group_broadcast(x[i], 3);
    y[1] = sub_group_shuffle(x[i], 31 - i % 32);
    y[2] = sub_group_shuffle_xor(x[i], 5);
    y[3] = sub_group_shuffle_up(x[i], 2);
    y[4] = sub_group_shuffle_down(x[i], 2);
    y[5] = work_group_broadcast(x[i], 40);
    y[6] = sub_group_any(i == 40) != 0;
    y[7] = sub_group_all(i != 40) != 0;
    y[8] = work_group_any(i == 40) != 0;
    y[9] = work_group_all(i != 40) != 0;
}
